// SPDX-License-Identifier: MIT
/* Tracepoints */
#include <inttypes.h>

#include "helpers/helpers.h"

#define TRACING "/sys/kernel/tracing"

static void assert_hidden(const char *trace, uint64_t id)
{
	char text[32];

	snprintf(text, sizeof(text), "%" PRIx64, id);
	ck_assert_ptr_null(strstr(trace, text));
	snprintf(text, sizeof(text), "%" PRIu64, id);
	ck_assert_ptr_null(strstr(trace, text));
}

TEST(every_tracepoint_fires_and_none_shows_an_id)
{
	static const char *const events[] = {
		" xrma_make:",	     " xrma_remove:", " xrma_attach:",
		" xrma_detach:",     " xrma_fault:",  " xrma_sigbus:",
		" xrma_invalidate:", " xrma_copy:",   " xrma_pin:",
	};
	static char trace[64 * KIB];
	struct share share;

	ASSERT_OK(write_text("", TRACING "/trace"));
	change_setting(TRACING "/events/xrma/enable", "1");
	share = share_warm(PAGE);
	ASSERT_PEER_SEES(&share, 1);
	pin(share.memory, PAGE);
	ASSERT_SYS(munmap(share.memory, PAGE));
	ck_assert_int_eq(PEER_CALL(share.peer, try_load, share.view), SIGBUS);
	ASSERT_OK(PEER_CALL(share.peer, xrma_detach, share.view));
	ASSERT_OK(xrma_remove(share.segment));

	ck_assert_int_gt(read_text(trace, sizeof(trace), TRACING "/trace"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		ck_assert_msg(strstr(trace, events[i]), "no%s in the trace", events[i]);
	assert_hidden(trace, share.segment);
	assert_hidden(trace, share.permit);
}
