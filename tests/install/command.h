/* SPDX-License-Identifier: MIT */
/* Running the xrma tool from a test, and reading what it wrote. */
#ifndef TESTS_INSTALL_COMMAND_H
#define TESTS_INSTALL_COMMAND_H

#include <jansson.h>
#include <stdio.h>

#include "support/support.h"

/* `arguments` is a printf format for the shell. Standard error is read with the output. */
PRINTF_LIKE(1) FILE *tool_start(const char *arguments, ...);
/* The rest of the output. The test fails unless the tool ends with `status`. */
char *tool_finish(FILE *tool, int status);
#define TOOL(status, ...) tool_finish(tool_start(__VA_ARGS__), status)

/* The same for success, with the output on a terminal of that height. Lines end in CR LF. */
char *tool_on_terminal(unsigned short rows, const char *arguments);
size_t count_lines(const char *text);

/* `text` must be exactly one JSON value. */
json_t *parse(const char *text);
/* The value at a path such as "processes.0.pid", which must exist */
json_t *at(json_t *value, const char *path);

/* The object in the array whose name is `name` */
json_t *named(json_t *array, const char *name);

#define ASSERT_LACKS(text, part)                                                         \
	do {                                                                             \
		const char *whole = (text), *banned = (part);                            \
		ck_assert_msg(!strstr(whole, banned), "'%s' in: %.900s", banned, whole); \
	} while (0)

#define ASSERT_HAS(text, part)                                                             \
	do {                                                                               \
		const char *whole = (text), *wanted = (part);                              \
		ck_assert_msg(strstr(whole, wanted), "no '%s' in: %.900s", wanted, whole); \
	} while (0)

/* `value` has every member of the object that the printf format gives, with ' for ". */
#define ASSERT_MEMBERS(value, ...) assert_members_at(__FILE__, __LINE__, value, __VA_ARGS__)
PRINTF_LIKE(4)
void assert_members_at(const char *file, int line, json_t *value, const char *expected, ...);

/* Two processes: the owner exports `memory`, and the reader has attached it as `view`. */
struct pair {
	struct peer *owner, *reader;
	char *memory, *view;
	uint64_t segment, permit;
};

#define PAIR_LENGTH (32 * KIB)

struct pair start_pair(uid_t owner, uid_t reader);

#endif /* TESTS_INSTALL_COMMAND_H */
