// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>

#include "text.h"

struct text size_text(uint64_t bytes)
{
	const char *prefix = "KMGTPE";
	double value = (double)bytes / 1024;
	struct text text;

	if (bytes < 1024) {
		snprintf(text.chars, sizeof(text.chars), "%" PRIu64 " B", bytes);
		return text;
	}
	/* What would round to 1024.0 belongs to the next unit. */
	for (; value >= 1023.95; prefix++)
		value /= 1024;
	snprintf(text.chars, sizeof(text.chars), "%.1f %ciB", value, *prefix);
	return text;
}

struct text user_text(uint32_t uid)
{
	const struct passwd *user = getpwuid(uid);
	struct text text;

	if (user)
		snprintf(text.chars, sizeof(text.chars), "%s", user->pw_name);
	else
		snprintf(text.chars, sizeof(text.chars), "%" PRIu32, uid);
	return text;
}

struct text name_text(const struct xrma_process_info *process)
{
	struct text text = { "" };
	size_t length = 0;

	_Static_assert(sizeof(text.chars) > 4 * sizeof(process->name), "every byte may be escaped");
	for (size_t i = 0; i < sizeof(process->name) && process->name[i]; i++) {
		unsigned char byte = (unsigned char)process->name[i];
		bool plain = byte >= ' ' && byte <= '~' && byte != '\\';

		length += (size_t)snprintf(text.chars + length, sizeof(text.chars) - length,
					   plain ? "%c" : "\\x%02x", byte);
	}
	return text;
}
