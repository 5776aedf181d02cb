// SPDX-License-Identifier: MIT
/* What the memory domain hands to its caller: log lines, and structs of the caller's size. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "domain.h"

void log_line(const struct xrma_settings *settings, enum xrma_log_level level, const char *format,
	      ...)
{
	char text[512];
	va_list arguments;

	if (level > settings->log_level)
		return;
	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* A control character in a setting's value could overwrite its name on a terminal. */
	for (char *letter = text; *letter; letter++)
		if ((unsigned char)*letter < ' ' || *letter == '\x7f')
			*letter = '?';
	/* In one piece, since the ranks of a job share their stderr. */
	(void)fprintf(stderr, "xrma[%d]: %s\n", getpid(), text);
}

int copy_out(void *to, size_t to_size, const void *from, size_t from_size)
{
	if (!to || !to_size)
		return -EINVAL;
	memset(to, 0, to_size);
	memcpy(to, from, to_size < from_size ? to_size : from_size);
	return 0;
}
