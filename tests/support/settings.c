// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "support.h"

#define PATH_SIZE 256

#define FORMAT_PATH(buffer, format)                                   \
	do {                                                          \
		va_list arguments;                                    \
		va_start(arguments, format);                          \
		vsnprintf(buffer, sizeof(buffer), format, arguments); \
		va_end(arguments);                                    \
	} while (0)

/* Shared with main(), which outlives a test that crashes or drops its privileges. */
static struct {
	size_t count;
	struct {
		char path[PATH_SIZE];
		char value[128];
	} changes[32];
} * journal;

ssize_t read_text(char *text, size_t size, const char *path, ...)
{
	char name[PATH_SIZE];
	ssize_t length = 0, got;
	int fd;

	FORMAT_PATH(name, path);
	fd = open(name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	while ((got = read(fd, text + length, size - 1 - length)) > 0)
		length += got;
	text[length] = '\0';
	if (got < 0)
		length = -errno;
	close(fd);
	return length;
}

int write_text(const char *text, const char *path, ...)
{
	char name[PATH_SIZE];
	int fd, result;

	FORMAT_PATH(name, path);
	fd = open(name, O_WRONLY | O_TRUNC | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	result = SYS_RESULT(write(fd, text, strlen(text)));
	close(fd);
	return result;
}

static void must_read(char *text, size_t size, const char *name)
{
	ssize_t length = read_text(text, size, "%s", name);

	if (length < 0)
		ck_abort_msg("cannot read %s: %s", name, strerror((int)-length));
}

uint64_t read_number(const char *path, ...)
{
	char name[PATH_SIZE], text[64], *end;
	uint64_t number;

	FORMAT_PATH(name, path);
	must_read(text, sizeof(text), name);
	number = strtoull(text, &end, 10);
	if (end == text)
		ck_abort_msg("%s holds no number: %s", name, text);
	return number;
}

uint64_t read_field(const char *key, const char *path, ...)
{
	char name[PATH_SIZE], text[16 * KIB], *rest = text;
	size_t length = strlen(key);

	FORMAT_PATH(name, path);
	must_read(text, sizeof(text), name);
	for (char *line; (line = strsep(&rest, "\n"));)
		if (!strncmp(line, key, length) && (line[length] == ' ' || line[length] == ':'))
			return strtoull(line + length + 1, NULL, 10);
	ck_abort_msg("%s has no %s", name, key);
	abort();
}

void settings_init(void)
{
	journal = map_shared(sizeof(*journal));
}

void change_setting(const char *path, const char *value)
{
	char *old, *chosen;

	ck_assert_uint_lt(journal->count, ARRAY_SIZE(journal->changes));
	old = journal->changes[journal->count].value;
	must_read(old, sizeof(journal->changes[0].value), path);
	/* "always [madvise] never" */
	chosen = strchr(old, '[');
	if (chosen) {
		chosen[strcspn(chosen, "]")] = '\0';
		memmove(old, chosen + 1, strlen(chosen));
	}
	snprintf(journal->changes[journal->count++].path, PATH_SIZE, "%s", path);
	ASSERT_OK(write_text(value, "%s", path));
}

void change_parameter(const char *name, uint64_t value)
{
	char path[PATH_SIZE], text[32];

	snprintf(path, sizeof(path), "/sys/module/xrma/parameters/%s", name);
	snprintf(text, sizeof(text), "%" PRIu64, value);
	change_setting(path, text);
}

size_t make_pool_of_one_huge_page(void)
{
	/* The processes of the last test may still be giving theirs back. */
	AWAIT(!read_field("HugePages_Total:", "/proc/meminfo"));
	change_setting("/proc/sys/vm/nr_hugepages", "1");
	ck_assert_uint_eq(read_field("HugePages_Free:", "/proc/meminfo"), 1);
	return read_field("Hugepagesize:", "/proc/meminfo") * KIB;
}

void settings_restore(void)
{
	while (journal->count) {
		journal->count--;
		write_text(journal->changes[journal->count].value, "%s",
			   journal->changes[journal->count].path);
	}
}
