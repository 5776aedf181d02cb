/* SPDX-License-Identifier: MIT */
/* Values as people read them. Returned by value, so that one printf() can take several. */
#ifndef XRMA_TOOL_TEXT_H
#define XRMA_TOOL_TEXT_H

#include <stddef.h>

#include <xrma.h>

struct text {
	char chars[80];
};

/* "512 B", "1.5 MiB" */
struct text size_text(uint64_t bytes);
/* The user's name, or the number if there is none */
struct text user_text(uint32_t uid);

/*
 * For text that users choose, which must not drive a terminal or forge a line: a backslash and any
 * byte that is not printable ASCII become \xNN. What does not fit in `size` is left out.
 */
#define ESCAPED_SIZE(length) (4 * (length) + 1)
void escape(char *to, size_t size, const char *from);
/* The process's name, escaped */
struct text name_text(const struct xrma_process_info *process);

#endif /* XRMA_TOOL_TEXT_H */
