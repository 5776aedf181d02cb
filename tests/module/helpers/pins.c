// SPDX-License-Identifier: MIT
#include "pins.h"

size_t charged(void)
{
	return read_field("VmPin", "/proc/self/status") * KIB;
}

int64_t kernel_pins(void)
{
	ASSERT_OK(write_text("1", "/proc/sys/vm/stat_refresh"));
	return (int64_t)(read_field("nr_foll_pin_acquired", "/proc/vmstat") -
			 read_field("nr_foll_pin_released", "/proc/vmstat"));
}

bool in_page_cache(void *page)
{
	unsigned char state;

	ASSERT_SYS(mincore(page, PAGE, &state));
	return state & 1;
}

bool use_once(const void *address, size_t length)
{
	uint64_t hits = OWN_COUNTER(PIN_HITS);

	ASSERT_OK(xrma_unpin(pin(address, length)));
	return OWN_COUNTER(PIN_HITS) > hits;
}
