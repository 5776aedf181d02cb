// SPDX-License-Identifier: MIT
/*
 * The documentation's tables. A page asks for one with two lines, between which it is written:
 *
 *   <!-- figures: NAME -->
 *   <!-- end of figures -->
 *
 * NAME is a section of rows.c, or one of the summaries below.
 */
#include <err.h>
#include <math.h>
#include <string.h>

#include "report.h"

#define END_MARKER "<!-- end of figures -->"

static void print_number(double value)
{
	const long whole = lround(fabs(value));

	if (whole >= 1000000)
		printf("%.*f M", decimals(value / 1e6), value / 1e6);
	else if (whole >= 1000)
		printf("%s%ld,%03ld", value < 0 ? "-" : "", whole / 1000, whole % 1000);
	else
		printf("%.*f", value == round(value) ? 0 : decimals(value), value);
}

static void print_cost(const struct result *result)
{
	const char *unit = result->row->unit ?: "";

	print_number(result->median);
	printf("%s%s", *unit && *unit != '%' ? " " : "", unit);
}

/* A loss is in bold. */
static void print_outcome(const struct result *ours, const struct result *theirs)
{
	const char *emphasis = compare_costs(ours, theirs) > 0 ? "**" : "";

	printf("%s", emphasis);
	print_comparison(ours, theirs);
	printf("%s", emphasis);
}

static void print_cell(const struct section *section, const struct result *result)
{
	if (!result) {
		printf(" |");
		return;
	}
	printf(" ");
	print_cost(result);
	if (section->detail == WITH_FAULTS && lround(result->faults)) {
		printf(" (");
		print_number(round(result->faults));
		printf(")");
	} else if (section->detail == WITH_RANGE) {
		printf(" (");
		print_number(result->least);
		printf(" to ");
		print_number(result->most);
		printf(")");
	}
	printf(" |");
}

static bool has_column(const struct report *report, const struct section *section,
		       const struct method *method)
{
	for (const struct row *row = section->rows; row->id; row++)
		if (find_result(report, row->id, method->name, 1))
			return true;
	return false;
}

/* The cheapest rival; and any yardstick that xrma loses to, or that is all there is */
static void print_outcomes(const struct report *report, const struct row *row)
{
	const struct result *ours = find_ours(report, row->id);
	const struct result *rival = find_cheapest_rival(report, row->id);
	const char *separator = " ";

	for (const struct method *method = methods; method->name; method++) {
		const struct result *theirs = find_result(report, row->id, method->name, 1);

		if (!theirs || method->role == OURS)
			continue;
		if (theirs == rival || !rival || compare_costs(ours, theirs) > 0) {
			printf("%s", separator);
			print_outcome(ours, theirs);
			separator = "; ";
		}
	}
	printf(" |");
}

static void print_section(const struct report *report, const struct section *section)
{
	bool compares = false;
	int columns = 0;

	printf("| %s |", section->title);
	for (const struct method *method = methods; method->name; method++) {
		if (!has_column(report, section, method))
			continue;
		printf(" %s |", method->title);
		compares |= method->role != OURS;
		columns++;
	}
	printf("%s\n|---|", compares ? " xrma is |" : "");
	while (columns--)
		printf("--:|");
	puts(compares ? "---|" : "");

	for (const struct row *row = section->rows; row->id; row++) {
		if (!find_ours(report, row->id))
			errx(1, "the results have no figure of xrma's for the row %s", row->id);
		printf("| %s |", row->label);
		for (const struct method *method = methods; method->name; method++)
			if (has_column(report, section, method))
				print_cell(section, find_result(report, row->id, method->name, 1));
		if (compares)
			print_outcomes(report, row);
		printf("\n");
	}
}

static void print_pair(const char *label, const struct result *ours, const struct result *theirs)
{
	printf("| %s | ", label);
	print_cost(ours);
	printf(" | ");
	print_cost(theirs);
	printf(" | ");
	print_outcome(ours, theirs);
	printf(" |\n");
}

static const char pairs_heading[] = "| Work | xrma | The other | xrma is |\n|---|--:|--:|---|";

static void print_headlines(const struct report *report)
{
	puts(pairs_heading);
	for (const struct headline *line = headlines; line->row; line++) {
		const struct result *ours = find_ours(report, line->row);
		const struct result *theirs = find_result(report, line->row, line->against, 1);

		if (!ours || !theirs)
			errx(1, "the results lack xrma or %s in the row %s", line->against,
			     line->row);
		print_pair(line->label, ours, theirs);
	}
}

static void print_losses(const struct report *report)
{
	puts(pairs_heading);
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *theirs = &report->results[i];
		const struct result *ours = find_ours(report, theirs->row->id);

		if (ours && theirs->method->role != OURS && theirs->scale == 1 &&
		    compare_costs(ours, theirs) > 0)
			print_pair(theirs->row->label, ours, theirs);
	}
}

static void print_missed_targets(const struct report *report)
{
	size_t met = 0;

	for (size_t i = 0; i < report->verdict_count; i++)
		met += !strcmp(report->verdicts[i].outcome, "met");
	printf("These figures pass %zu of the %zu checks against the targets in "
	       "`bench/report/rows.c`.\n",
	       met, report->verdict_count);
	if (met == report->verdict_count)
		return;

	puts("\n| Work | Of | Target | Missed by |\n|---|---|---|--:|");
	for (size_t i = 0; i < report->verdict_count; i++) {
		const struct verdict *verdict = &report->verdicts[i];

		if (!strcmp(verdict->outcome, "met"))
			continue;
		printf("| %s | %s | %s | ", verdict->result->row->label,
		       verdict->result->method->title, verdict->wording);
		if (isnan(verdict->value))
			printf("not measured |\n");
		else if (verdict->limit > 0)
			printf("%.1f%% |\n", 100 * (verdict->value / verdict->limit - 1));
		else
			printf("%g |\n", verdict->value);
	}
}

static void print_scaling(const struct report *report)
{
	size_t steady = 0;

	puts("| Work | Of | A unit costs more by |\n|---|---|--:|");
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *large = &report->results[i];
		const struct result *small = find_result(report, large->row->id,
							 large->method->name, 1);

		if (large->scale == 1 || !small || small->median <= 0)
			continue;
		if (compare_costs(large, small) <= 0)
			steady++;
		else
			printf("| %s | %s | %.0f%% |\n", large->row->label, large->method->title,
			       100 * (large->median / small->median - 1));
	}
	printf("| The other %zu figures | | %.0f%% at most |\n", steady, 100 * (LEVEL - 1));
}

static void print_conditions(const struct report *report)
{
	printf("**%s** They are medians, on Linux %s.\n", report_note(report), report->kernel);
}

static void print_figures(const struct report *report, const char *name)
{
	static const struct {
		const char *name;
		void (*print)(const struct report *report);
	} summaries[] = {
		{ "conditions", print_conditions }, { "headline", print_headlines },
		{ "losses", print_losses },	    { "targets", print_missed_targets },
		{ "scaling", print_scaling },
	};
	const struct section *section = find_section(name);

	if (section) {
		print_section(report, section);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(summaries); i++) {
		if (!strcmp(summaries[i].name, name)) {
			summaries[i].print(report);
			return;
		}
	}
	errx(1, "the page asks for the figures '%s', and there are none of that name", name);
}

void print_page(const struct report *report)
{
	char line[4096], name[32] = "", next[sizeof(name)];

	while (fgets(line, sizeof(line), stdin)) {
		const bool begins = sscanf(line, "<!-- figures: %31s -->", next) == 1;

		if (*name && begins)
			break;
		if (!strncmp(line, END_MARKER, strlen(END_MARKER)))
			*name = '\0';
		if (*name)
			continue;
		fputs(line, stdout);
		if (begins) {
			memcpy(name, next, sizeof(name));
			printf("\n");
			print_figures(report, name);
			printf("\n");
		}
	}
	if (*name)
		errx(1, "the figures '%s' lack their line %s", name, END_MARKER);
}
