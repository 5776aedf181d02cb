// SPDX-License-Identifier: MIT
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "support.h"

#define DEFAULT_TIMEOUT 120
#define LEVEL_COUNT (XRMA_COUNTER_CACHE_BYTES + 1)

static struct test *tests, **tests_end = &tests;
static int passed, failed;

void test_register(struct test *test)
{
	*tests_end = test;
	tests_end = &test->next;
}

/* 0 without the module: some tests run where it is not loaded. */
static uint64_t level(enum xrma_counter which)
{
	char text[32];

	if (read_text(text, sizeof(text), "/sys/class/misc/xrma/counters/%s", counter_name(which)) <
	    0)
		return 0;
	return strtoull(text, NULL, 10);
}

/* The levels that earlier tests left behind, so that one leak fails one test */
static uint64_t baseline[LEVEL_COUNT];

static bool levels_fall_back(void)
{
	double start = seconds_now();
	bool clean = true;

	for (int i = 0; i < LEVEL_COUNT; i++) {
		uint64_t now;

		while ((now = level(i)) > baseline[i] && keep_waiting(start))
			;
		if (now > baseline[i]) {
			printf("leak: %s rose from %" PRIu64 " to %" PRIu64 "\n", counter_name(i),
			       baseline[i], now);
			clean = false;
		}
		baseline[i] = now;
	}
	return clean;
}

static void run(const struct test *test, const char *subject, const char *name, int index)
{
	Suite *suite = suite_create(subject);
	TCase *tcase = tcase_create(test->check->name);
	SRunner *runner = srunner_create(suite);
	double start = seconds_now();

	tcase_set_timeout(tcase, test->timeout ? test->timeout : DEFAULT_TIMEOUT);
	tcase_set_tags(tcase, test->tags);
	tcase_add_loop_test(tcase, test->check, index, index + 1);
	suite_add_tcase(suite, tcase);
	srunner_run_all(runner, CK_SILENT);

	if (srunner_ntests_run(runner)) {
		TestResult **results = srunner_results(runner);
		bool ok = !srunner_ntests_failed(runner);

		if (!ok)
			printf("%s:%d: %s\n", tr_lfile(results[0]), tr_lno(results[0]),
			       tr_msg(results[0]));
		free(results);
		ok &= levels_fall_back();
		settings_restore();
		printf("%s %s (%.1f s)\n", ok ? "ok  " : "FAIL", name, seconds_now() - start);
		*(ok ? &passed : &failed) += 1;
	}
	srunner_free(runner);
}

static bool is_selected(const char *name, char **patterns)
{
	if (!*patterns)
		return true;
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

int main(int argc __attribute__((unused)), char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* Check keeps its messages there; the default is the working directory. */
	setenv("TEMP", "/tmp", 0);
	settings_init();
	for (int i = 0; i < LEVEL_COUNT; i++)
		baseline[i] = level(i);

	for (const struct test *test = tests; test; test = test->next) {
		const char *file = basename(test->file);
		char subject[64], name[192];
		int length;

		snprintf(subject, sizeof(subject), "%.*s", (int)strcspn(file, "."), file);
		length = snprintf(name, sizeof(name), "%s/%s", subject, test->check->name);
		if (!is_selected(name, argv + 1))
			continue;
		for (int i = 0; i < (test->runs ? test->runs : 1); i++) {
			if (test->runs)
				snprintf(name + length, sizeof(name) - length, ":%d", i);
			run(test, subject, name, i);
		}
	}
	if (!passed && !failed) {
		puts("FAIL no test was selected");
		failed++;
	}
	printf("%d passed, %d failed\n", passed, failed);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
