/* SPDX-License-Identifier: MIT */
/* Turns the benchmark programs' samples into a table, JSON or a chart. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <stdbool.h>
#include <stddef.h>

/* A kind of work. Without a unit it is in the clock's. */
struct row {
	const char *id, *label, *unit;
};

/* The samples of one row, method and scale */
struct result {
	const struct row *row;
	char method[16];
	int scale;
	size_t samples;
	double median, least, most, faults;
};

/*
 * In `row`, xrma's cost divided by the reference is at most `limit`. The reference is a result,
 * by default of the same row and method; with neither given, it is 1.
 */
struct target {
	const char *row, *reference_row, *reference_method;
	double limit;
	const char *wording;
	bool instructions_only;
};

/* A target applied to one of xrma's results */
struct verdict {
	const struct result *result;
	const char *wording;
	double value, limit;
	const char *outcome; /* "met", "missed" or "no reference" */
};

struct report {
	const char *kernel, *unit, *note;
	struct result *results;
	size_t result_count;
	struct verdict *verdicts;
	size_t verdict_count;
};

/* Each ends with an empty entry. */
extern const struct row rows[];
extern const struct target targets[];

const struct result *find_result(const struct report *report, const char *row, const char *method,
				 int scale);

void print_table(const struct report *report);
void print_json(const struct report *report);
void print_chart(const struct report *report);

#endif /* BENCH_REPORT_H */
