// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "json.h"

static int depth;
static bool needs_comma;

static void begin_value(const char *key)
{
	if (needs_comma)
		putchar(',');
	if (key)
		printf("\"%s\":", key);
	needs_comma = true;
}

static void begin_container(const char *key, char bracket)
{
	begin_value(key);
	putchar(bracket);
	depth++;
	needs_comma = false;
}

static void end_container(char bracket)
{
	putchar(bracket);
	needs_comma = --depth > 0;
	if (!depth)
		putchar('\n');
}

void json_begin_object(const char *key)
{
	begin_container(key, '{');
}

void json_end_object(void)
{
	end_container('}');
}

void json_begin_array(const char *key)
{
	begin_container(key, '[');
}

void json_end_array(void)
{
	end_container(']');
}

void json_null(const char *key)
{
	begin_value(key);
	fputs("null", stdout);
}

void json_bool(const char *key, bool value)
{
	begin_value(key);
	fputs(value ? "true" : "false", stdout);
}

void json_integer(const char *key, uint64_t value)
{
	begin_value(key);
	printf("%" PRIu64, value);
}

void json_pid(const char *key, int32_t pid)
{
	if (pid)
		json_integer(key, (uint64_t)pid);
	else
		json_null(key);
}

void json_real(const char *key, double value)
{
	if (isnan(value)) {
		json_null(key);
		return;
	}
	begin_value(key);
	printf("%.4f", value);
}

void json_string(const char *key, const char *value)
{
	if (!value) {
		json_null(key);
		return;
	}
	begin_value(key);
	putchar('"');
	for (const unsigned char *byte = (const unsigned char *)value; *byte; byte++) {
		if (*byte == '"' || *byte == '\\')
			printf("\\%c", *byte);
		else if (*byte < ' ')
			printf("\\u%04x", *byte);
		else
			putchar(*byte);
	}
	putchar('"');
}

void json_address(const char *key, uint64_t value)
{
	begin_value(key);
	printf("\"0x%" PRIx64 "\"", value);
}
