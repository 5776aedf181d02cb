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

void escape(char *to, size_t size, const char *from)
{
	size_t length = 0;

	to[0] = '\0';
	for (; *from && size - length >= ESCAPED_SIZE(1); from++) {
		unsigned char byte = (unsigned char)*from;
		bool plain = byte >= ' ' && byte <= '~' && byte != '\\';

		length += (size_t)snprintf(to + length, size - length, plain ? "%c" : "\\x%02x",
					   byte);
	}
}

struct text name_text(const struct xrma_process_info *process)
{
	struct text text;

	_Static_assert(sizeof(text.chars) >= ESCAPED_SIZE(sizeof(process->name)), "a name fits");
	escape(text.chars, sizeof(text.chars), process->name);
	return text;
}
