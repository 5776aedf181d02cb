// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "command.h"

#define MOST_OUTPUT MIB

FILE *tool_start(const char *arguments, ...)
{
	char command[256] = "exec 2>&1 \"$BUILD/bin/xrma\" ";
	size_t used = strlen(command);
	va_list list;
	FILE *tool;

	va_start(list, arguments);
	vsnprintf(command + used, sizeof(command) - used, arguments, list);
	va_end(list);
	tool = popen(command, "r");
	ck_assert_ptr_nonnull(tool);
	return tool;
}

char *tool_finish(FILE *tool, int status)
{
	char *output = map_anonymous(MOST_OUTPUT);
	int result;

	ck_assert_uint_lt(fread(output, 1, MOST_OUTPUT, tool), MOST_OUTPUT);
	result = pclose(tool);
	ck_assert_msg(WIFEXITED(result) && WEXITSTATUS(result) == status,
		      "wait status %#x, expected exit status %d: %.900s", result, status, output);
	return output;
}

char *tool_on_terminal(unsigned short rows, const char *arguments)
{
	const struct winsize size = { .ws_row = rows, .ws_col = 80 };
	int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	char *output = map_anonymous(MOST_OUTPUT), *end = output;
	ssize_t length;
	FILE *tool;

	ASSERT_SYS(terminal);
	ASSERT_SYS(unlockpt(terminal));
	ASSERT_SYS(ioctl(terminal, TIOCSWINSZ, &size));
	tool = tool_start("%s >%s", arguments, ptsname(terminal));
	/* Reads wait until the tool has opened the terminal, and fail once it has closed it. */
	while ((length = read(terminal, end, MOST_OUTPUT - 1 - (size_t)(end - output))) > 0)
		end += length;
	ck_assert_str_eq(tool_finish(tool, 0), "");
	close(terminal);
	return output;
}

size_t count_lines(const char *text)
{
	size_t lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

json_t *parse(const char *text)
{
	json_error_t error;
	json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);

	ck_assert_msg(value, "%s in: %.900s", error.text, text);
	return value;
}

json_t *at(json_t *value, const char *path)
{
	for (char *rest = strdupa(path), *step; (step = strsep(&rest, "."));)
		value = json_is_array(value) ? json_array_get(value, atoi(step)) :
					       json_object_get(value, step);
	ck_assert_msg(value, "there is no %s", path);
	return value;
}

json_t *named(json_t *array, const char *name)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (!strcmp(json_string_value(at(json_array_get(array, i), "name")), name))
			return json_array_get(array, i);
	ck_abort_msg("nothing is named %s", name);
	return NULL;
}

void assert_members_at(const char *file, int line, json_t *value, const char *expected, ...)
{
	json_t *members, *member;
	const char *name;
	char text[512];
	va_list list;

	va_start(list, expected);
	vsnprintf(text, sizeof(text), expected, list);
	va_end(list);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	members = parse(text);
	json_object_foreach(members, name, member)
		ck_assert_msg(json_equal(json_object_get(value, name), member),
			      "%s:%d: %s is not as in %s: %.900s", file, line, name, text,
			      json_dumps(value, 0));
}

static uint64_t export(void *memory)
{
	uint64_t segment;

	ASSERT_OK(xrma_make(memory, PAIR_LENGTH, 0644, 0, &segment));
	return segment;
}

static uint64_t get(uint64_t segment)
{
	uint64_t permit;

	ASSERT_OK(xrma_get(segment, 0, &permit, NULL));
	return permit;
}

static void *attach(uint64_t permit)
{
	void *view;

	ASSERT_OK(xrma_attach(permit, 0, PAIR_LENGTH, 0, &view));
	return view;
}

struct pair start_pair(uid_t owner, uid_t reader)
{
	struct pair pair;

	pair.owner = peer_start_as(owner);
	pair.reader = peer_start_as(reader);
	pair.memory = PEER_CALL(pair.owner, map_pattern, PAIR_LENGTH, 1);
	pair.segment = PEER_CALL(pair.owner, export, pair.memory);
	pair.permit = PEER_CALL(pair.reader, get, pair.segment);
	pair.view = PEER_CALL(pair.reader, attach, pair.permit);
	return pair;
}
