/* SPDX-License-Identifier: MIT */
/* Values as people read them. Returned by value, so that one printf() can take several. */
#ifndef XRMA_TOOL_TEXT_H
#define XRMA_TOOL_TEXT_H

#include <xrma.h>

struct text {
	char chars[80];
};

/* "512 B", "1.5 MiB" */
struct text size_text(uint64_t bytes);
/* The user's name, or the number if there is none */
struct text user_text(uint32_t uid);
/* Printable ASCII: a backslash and any other byte become \xNN. */
struct text name_text(const struct xrma_process_info *process);

#endif /* XRMA_TOOL_TEXT_H */
