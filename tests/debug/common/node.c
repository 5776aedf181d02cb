// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdarg.h>

#include "dice.h"
#include "node.h"

/* Long enough for an emulator on a crowded host */
#define STUCK_SECONDS 90

void violation(const char *kind, const char *format, ...)
{
	char details[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(details, sizeof(details), format, arguments);
	va_end(arguments);
	dprintf(STDOUT_FILENO, "%s: %s\n", kind, details);
	ck_abort_msg("%s, with seed %" PRIu64, kind, dice_seed());
	abort();
}

void check_pulse(struct pulse *pulse, uint64_t count, const char *who)
{
	if (count != pulse->count || !pulse->since) {
		*pulse = (struct pulse){ count, seconds_now() };
	} else if (seconds_now() - pulse->since > STUCK_SECONDS) {
		write_text("8", "/proc/sys/kernel/printk");
		write_text("w", "/proc/sysrq-trigger");
		write_text("l", "/proc/sysrq-trigger");
		violation("stuck task", "%s made no progress in %d s", who, STUCK_SECONDS);
	}
}

uint64_t pinned_pages(void)
{
	write_text("1", "/proc/sys/vm/stat_refresh");
	return read_field("nr_foll_pin_acquired", "/proc/vmstat") -
	       read_field("nr_foll_pin_released", "/proc/vmstat");
}

void await_pinned_pages(uint64_t pages)
{
	double start = seconds_now();

	while (pinned_pages() != pages)
		if (!keep_waiting(start))
			violation("leak", "%" PRId64 " pages stay pinned", pinned_pages() - pages);
}
