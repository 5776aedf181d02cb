// SPDX-License-Identifier: MIT
#include "support.h"

static const char *result_name(long result)
{
	const char *name = result < 0 ? strerrorname_np((int)-result) : "success";

	return name ? name : "unknown error";
}

/* Unlike ck_assert(), this makes no system call when it passes, so it may run in long loops. */
void assert_result_at(const char *file, int line, const char *call, long result, long expected)
{
	if (result != expected)
		_ck_assert_failed(file, line, call, "%s gave %ld (%s), expected %ld (%s)", call,
				  result, result_name(result), expected, result_name(expected));
}
