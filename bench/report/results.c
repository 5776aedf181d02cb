// SPDX-License-Identifier: MIT
/*
 * Reading, writing and finding results. Each line of a file is one of:
 *
 *   kernel RELEASE
 *   clock instructions|emulated|real
 *   ROW METHOD SCALE COST FAULTS                        a sample
 *   ROW METHOD SCALE MEDIAN FAULTS LEAST MOST SAMPLES   a result
 */
#include <err.h>
#include <math.h>

#include "../clock.h"
#include "report.h"

#define SAMPLE_WORDS 5
#define RESULT_WORDS 8

void *grow(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count + 1, size);
	if (!array)
		err(1, "reallocarray");
	return array;
}

const struct section *find_section(const char *name)
{
	for (const struct section *section = sections; section->name; section++)
		if (!strcmp(section->name, name))
			return section;
	return NULL;
}

/* Also gives the row's place among all rows. */
static const struct row *find_row(const char *id, int *place)
{
	*place = 0;
	for (const struct section *section = sections; section->name; section++)
		for (const struct row *row = section->rows; row->id; row++, ++*place)
			if (!strcmp(row->id, id))
				return row;
	return NULL;
}

static const struct method *find_method(const char *name)
{
	for (const struct method *method = methods; method->name; method++)
		if (!strcmp(method->name, name))
			return method;
	return NULL;
}

/* A sample is read as a result with one sample. */
static bool parse_result(char **words, size_t count, struct result *result)
{
	double numbers[RESULT_WORDS] = { 0 };
	const bool is_sample = count == SAMPLE_WORDS;
	int place;

	if (!is_sample && count != RESULT_WORDS)
		return false;
	for (size_t i = 2; i < count; i++) {
		char *end;

		numbers[i] = strtod(words[i], &end);
		if (*end || !isfinite(numbers[i]))
			return false;
	}
	if (numbers[2] < 1 || numbers[2] > 100 ||
	    (!is_sample && (numbers[7] < 1 || numbers[7] > 1e9)))
		return false;
	*result = (struct result){
		.row = find_row(words[0], &place),
		.method = find_method(words[1]),
		.scale = numbers[2],
		.median = numbers[3],
		.faults = numbers[4],
		.least = numbers[is_sample ? 3 : 5],
		.most = numbers[is_sample ? 3 : 6],
		.samples = is_sample ? 1 : numbers[7],
		.replaced_median = NAN,
	};
	return result->row && result->method;
}

/* Figures of two kernels or two clocks must not meet in one table. */
static void set_condition(char *condition, size_t size, const char *value, const char *file)
{
	if (strlen(value) >= size || value[strcspn(value, "\"\\<>&|")])
		errx(1, "%s: '%s' is no kernel release or clock", file, value);
	if (*condition && strcmp(condition, value) != 0)
		errx(1, "%s was measured with '%s', and earlier results with '%s'", file, value,
		     condition);
	snprintf(condition, size, "%s", value);
}

static bool parse_condition(struct report *report, char **words, size_t count, const char *file)
{
	if (count == 2 && !strcmp(words[0], "kernel"))
		set_condition(report->kernel, sizeof(report->kernel), words[1], file);
	else if (count == 2 && !strcmp(words[0], "clock"))
		set_condition(report->clock, sizeof(report->clock), words[1], file);
	else
		return false;
	return true;
}

static int compare_series(const void *left, const void *right)
{
	const struct result *a = left, *b = right;
	int place_a, place_b;

	if (a->row != b->row) {
		find_row(a->row->id, &place_a);
		find_row(b->row->id, &place_b);
		return place_a - place_b;
	}
	return a->scale - b->scale ?: (int)(a->method - b->method);
}

static int compare_samples(const void *left, const void *right)
{
	const struct result *a = left, *b = right;

	return compare_series(a, b) ?: (a->median > b->median) - (a->median < b->median);
}

static void add_result(struct report *report, const struct result *sorted, size_t count)
{
	struct result result = sorted[count / 2];
	size_t at = 0;

	result.median = (sorted[(count - 1) / 2].median + result.median) / 2;
	result.least = sorted[0].least;
	result.most = sorted[count - 1].most;
	result.samples = 0;
	for (size_t i = 0; i < count; i++)
		result.samples += sorted[i].samples;

	while (at < report->result_count && compare_series(&report->results[at], &result))
		at++;
	if (at < report->result_count)
		result.replaced_median = report->results[at].median;
	else
		report->results = grow(report->results, report->result_count++, sizeof(result));
	report->results[at] = result;
}

void read_results(struct report *report, FILE *file, const char *name)
{
	struct result *all = NULL;
	size_t count = 0, number = 0;
	char line[256], copy[sizeof(line)];

	while (fgets(line, sizeof(line), file)) {
		char *words[RESULT_WORDS + 1], *rest = memcpy(copy, line, sizeof(line));
		size_t word_count = 0;

		number++;
		while (word_count < ARRAY_SIZE(words) &&
		       (words[word_count] = strtok_r(rest, " \t\r\n", &rest)))
			word_count++;
		if (!word_count || *words[0] == '#' ||
		    parse_condition(report, words, word_count, name))
			continue;
		all = grow(all, count, sizeof(*all));
		if (!parse_result(words, word_count, &all[count++]))
			errx(1, "%s, line %zu, is no sample of a known row and method: %.*s", name,
			     number, (int)strcspn(line, "\r\n"), line);
	}
	if (!count)
		errx(1, "%s has no samples", name);
	qsort(all, count, sizeof(*all), compare_samples);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_series(&all[first], &all[end]))
			end++;
		add_result(report, &all[first], end - first);
	}
	free(all);
	qsort(report->results, report->result_count, sizeof(*report->results), compare_series);
}

void print_results(const struct report *report)
{
	printf("kernel %s\nclock %s\n", report->kernel, report->clock);
	printf("# row, method, scale, median, faults, least, most, samples\n");
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		printf("%s %s %d %.8g %.8g %.8g %.8g %zu\n", result->row->id, result->method->name,
		       result->scale, result->median, result->faults, result->least, result->most,
		       result->samples);
	}
}

const struct result *find_result(const struct report *report, const char *row, const char *method,
				 int scale)
{
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		if (!strcmp(result->row->id, row) && !strcmp(result->method->name, method) &&
		    result->scale == scale)
			return result;
	}
	return NULL;
}

const struct result *find_ours(const struct report *report, const char *row)
{
	const struct result *result = NULL;

	for (const struct method *method = methods; method->name && !result; method++)
		if (method->role == OURS)
			result = find_result(report, row, method->name, 1);
	return result;
}

const struct result *find_cheapest_rival(const struct report *report, const char *row)
{
	const struct result *cheapest = NULL;

	for (const struct method *method = methods; method->name; method++) {
		const struct result *result = find_result(report, row, method->name, 1);

		if (result && method->role == RIVAL &&
		    (!cheapest || result->median < cheapest->median))
			cheapest = result;
	}
	return cheapest;
}

const char *report_unit(const struct report *report)
{
	return unit_of_clock(report->clock);
}

const char *report_note(const struct report *report)
{
	return note_on_clock(report->clock);
}
