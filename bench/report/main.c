// SPDX-License-Identifier: MIT
/* Usage: report table|json|chart <SAMPLES. Reads the samples, and judges them by the targets. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "../clock.h"
#include "report.h"

#define SCALING_LIMIT 1.2

struct sample {
	const struct row *row;
	char method[16];
	int scale;
	double cost, faults;
};

static void *grow(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count + 1, size);
	if (!array)
		err(1, "reallocarray");
	return array;
}

static bool parse_number(const char *text, double *number)
{
	char *end;

	*number = strtod(text, &end);
	return !*end && isfinite(*number);
}

static bool parse_sample(const char *line, struct sample *sample)
{
	char id[32], numbers[3][32], extra;
	double scale;

	if (sscanf(line, "%31s %15[A-Za-z-] %31s %31s %31s %c", id, sample->method, numbers[0],
		   numbers[1], numbers[2], &extra) != 5 ||
	    !parse_number(numbers[0], &scale) || scale < 1 || scale > 100 ||
	    !parse_number(numbers[1], &sample->cost) || !parse_number(numbers[2], &sample->faults))
		return false;
	sample->scale = scale;
	for (sample->row = rows; sample->row->id; sample->row++)
		if (!strcmp(sample->row->id, id))
			return true;
	return false;
}

static bool is_ours(const char *method)
{
	return !strncmp(method, "xrma", 4);
}

/* By row, and within it xrma first */
static int compare_series(const struct sample *a, const struct sample *b)
{
	if (a->row != b->row)
		return a->row < b->row ? -1 : 1;
	if (a->scale != b->scale)
		return a->scale - b->scale;
	if (is_ours(a->method) != is_ours(b->method))
		return is_ours(b->method) - is_ours(a->method);
	return strcmp(a->method, b->method);
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;
	int order = compare_series(a, b);

	return order ? order : (a->cost > b->cost) - (a->cost < b->cost);
}

static void add_result(struct report *report, const struct sample *sorted, size_t count)
{
	struct result *result;

	report->results = grow(report->results, report->result_count, sizeof(*result));
	result = &report->results[report->result_count++];
	*result = (struct result){
		.row = sorted->row,
		.scale = sorted->scale,
		.samples = count,
		.median = (sorted[(count - 1) / 2].cost + sorted[count / 2].cost) / 2,
		.least = sorted[0].cost,
		.most = sorted[count - 1].cost,
		.faults = sorted[count / 2].faults,
	};
	memcpy(result->method, sorted->method, sizeof(result->method));
}

static void read_results(struct report *report)
{
	struct sample *all = NULL;
	size_t count = 0;
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		all = grow(all, count, sizeof(*all));
		if (!parse_sample(line, &all[count++]))
			errx(1, "line %zu is no sample: %.*s", count, (int)strcspn(line, "\n"),
			     line);
	}
	if (!count)
		errx(1, "there are no samples");
	qsort(all, count, sizeof(*all), compare_samples);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_series(&all[first], &all[end]))
			end++;
		add_result(report, &all[first], end - first);
	}
	free(all);
}

const struct result *find_result(const struct report *report, const char *row, const char *method,
				 int scale)
{
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		if (!strcmp(result->row->id, row) && !strcmp(result->method, method) &&
		    result->scale == scale)
			return result;
	}
	return NULL;
}

static void judge(struct report *report, const struct result *result, const struct target *target)
{
	struct verdict verdict = { result, target->wording, result->median, target->limit, NULL };

	if (target->reference_row || target->reference_method) {
		const struct result *reference =
			find_result(report, target->reference_row ?: result->row->id,
				    target->reference_method ?: result->method, 1);

		/* On real hardware, noise can bring a cost less its copy down to nothing. */
		verdict.value = reference && reference->median > 0 ?
					result->median / reference->median :
					NAN;
	}
	if (isnan(verdict.value))
		verdict.outcome = "no reference";
	else
		verdict.outcome = verdict.value <= verdict.limit ? "met" : "missed";
	report->verdicts = grow(report->verdicts, report->verdict_count, sizeof(verdict));
	report->verdicts[report->verdict_count++] = verdict;
}

static void judge_all(struct report *report)
{
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];
		const struct target scaling = { .reference_row = result->row->id,
						.limit = SCALING_LIMIT,
						.wording = "at 10x, at most 20% more a unit" };

		if (!is_ours(result->method))
			continue;
		if (result->scale > 1) {
			if (result->median)
				judge(report, result, &scaling);
			continue;
		}
		for (const struct target *target = targets; target->row; target++)
			if (!strcmp(target->row, result->row->id) &&
			    (!target->instructions_only || counts_instructions()))
				judge(report, result, target);
	}
}

int main(int argc, char **argv)
{
	struct report report = { .unit = clock_unit(), .note = clock_note() };
	void (*print)(const struct report *report);
	const char *format = argc == 2 ? argv[1] : "";
	struct utsname system;

	if (!strcmp(format, "table"))
		print = print_table;
	else if (!strcmp(format, "json"))
		print = print_json;
	else if (!strcmp(format, "chart"))
		print = print_chart;
	else
		errx(2, "usage: report table|json|chart <SAMPLES");

	uname(&system);
	report.kernel = system.release;
	read_results(&report);
	judge_all(&report);
	print(&report);
	free(report.results);
	free(report.verdicts);
	if (fclose(stdout))
		err(1, "writing the report");
	return 0;
}
