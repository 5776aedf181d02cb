/* SPDX-License-Identifier: MIT */
/* Turns the benchmark programs' samples into results, and those into tables, JSON or a chart. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Two costs within this factor of each other count as level. */
#define LEVEL 1.03

/*
 * xrma's cost divided by the reference is at most `limit`. The reference is a result, by default
 * of the same row and method; with neither given, it is 1. With `as_in_row`, that quotient is
 * divided in turn by the same quotient of another row.
 */
struct target {
	const char *wording;
	double limit;
	const char *reference_method, *reference_row, *as_in_row;
	bool instructions_only;
};

/* A kind of work. Without a unit it is in the clock's. */
struct row {
	const char *id, *label;
	struct target targets[3];
	const char *unit;
};

/* One table of the documentation. Its rows end with an empty one. */
struct section {
	const char *name, *title;
	const struct row *rows;
	enum {
		NO_DETAIL,
		WITH_FAULTS,
		WITH_RANGE
	} detail;
};

/* A way of doing the work. A rival is what a site would use in xrma's place. */
struct method {
	const char *name, *title;
	enum {
		OURS,
		RIVAL,
		YARDSTICK
	} role;
};

/* A line of the README's table */
struct headline {
	const char *row, *against, *label;
};

/* The samples of one row, method and scale */
struct result {
	const struct row *row;
	const struct method *method;
	int scale;
	size_t samples;
	double median, least, most, faults;
	double replaced_median; /* of an earlier file, or NAN */
};

/* A target applied to one of xrma's results */
struct verdict {
	const struct result *result;
	const char *wording;
	double value, limit;
	const char *outcome; /* "met", "missed" or "no reference" */
};

struct report {
	char kernel[65], clock[16];
	struct result *results; /* in the order of the rows, and then of the methods */
	size_t result_count;
	struct verdict *verdicts;
	size_t verdict_count;
};

/* rows.c. Each array ends with an empty entry. */
extern const struct section sections[];
extern const struct method methods[];
extern const struct headline headlines[];

/* results.c */
void *grow(void *array, size_t count, size_t size);
const struct section *find_section(const char *name);
/* What the file has replaces the report's earlier results of the same row, method and scale. */
void read_results(struct report *report, FILE *file, const char *name);
void print_results(const struct report *report);
const struct result *find_result(const struct report *report, const char *row, const char *method,
				 int scale);
/* Each at scale 1, or NULL */
const struct result *find_ours(const struct report *report, const char *row);
const struct result *find_cheapest_rival(const struct report *report, const char *row);
const char *report_unit(const struct report *report);
const char *report_note(const struct report *report);

/* judge.c */
void judge_all(struct report *report);
/* Negative if ours is cheaper, positive if it is dearer, and 0 if they are level */
int compare_costs(const struct result *ours, const struct result *theirs);
/* Prints the like of "3.4x cheaper than XPMEM". */
void print_comparison(const struct result *ours, const struct result *theirs);

/* print.c */
int decimals(double value);
void print_table(const struct report *report);
void print_json(const struct report *report);
void print_changes(const struct report *report);

/* chart.c */
void print_chart(const struct report *report);

/* markdown.c: copies standard input, with new figures between its markers. */
void print_page(const struct report *report);

#endif /* BENCH_REPORT_H */
