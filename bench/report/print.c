// SPDX-License-Identifier: MIT
/* The reports for a terminal and for programs */
#include <math.h>

#include "report.h"

/* Three significant digits at least */
int decimals(double value)
{
	if (!value || fabs(value) >= 100)
		return 0;
	return 2 - (int)floor(log10(fabs(value)));
}

static void print_result(const struct report *report, const struct result *result)
{
	const struct result *ours = find_ours(report, result->row->id);
	double spread = result->median ? (result->most - result->least) / fabs(result->median) : 0;
	char name[40];

	snprintf(name, sizeof(name), result->scale > 1 ? "%s, at %dx" : "%s", result->method->name,
		 result->scale);
	printf("    %-20s %11.*f %-5s", name, decimals(result->median), result->median,
	       result->row->unit ?: "");
	if (ours && ours->median > 0)
		printf(" %8.2f", result->median / ours->median);
	else
		printf(" %8s", "-");
	printf(" %8.0f %7.1f%% %7zu\n", result->faults, 100 * spread, result->samples);
}

void print_table(const struct report *report)
{
	printf("Linux %s. Median cost in %s; spread is (most - least) / median.\n%s\n\n",
	       report->kernel, report_unit(report), report_note(report));
	printf("%36s %14s %8s %8s %7s\n", "cost", "over xrma", "faults", "spread", "samples");
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		if (!i || result->row != result[-1].row)
			printf("%s [%s]\n", result->row->label, result->row->id);
		print_result(report, result);
	}

	printf("\n%-28s %-11s %-33s %8s %8s\n", "Targets", "", "", "value", "limit");
	for (size_t i = 0; i < report->verdict_count; i++) {
		const struct verdict *verdict = &report->verdicts[i];

		printf("%-28s %-11s %-33s ", verdict->result->row->id,
		       verdict->result->method->name, verdict->wording);
		if (isnan(verdict->value))
			printf("%8s", "-");
		else
			printf("%8.*f", decimals(verdict->value), verdict->value);
		printf(" %8.3g  %s\n", verdict->limit, verdict->outcome);
	}
}

void print_changes(const struct report *report)
{
	printf("%-28s %-11s %5s %12s %12s %8s\n", "row", "method", "scale", "before", "after",
	       "change");
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];
		const double before = result->replaced_median, after = result->median;

		if (isnan(before))
			continue;
		printf("%-28s %-11s %5d %12.*f %12.*f %+7.1f%%%s\n", result->row->id,
		       result->method->name, result->scale, decimals(before), before,
		       decimals(after), after,
		       after == before ? 0 : 100 * (after - before) / fabs(before),
		       after - before > (LEVEL - 1) * fabs(before) ? "  dearer" : "");
	}
}

/* No string here needs escaping: they are this program's own, or checked, or a kernel release. */
void print_json(const struct report *report)
{
	printf("{\n  \"kernel\": \"%s\",\n  \"unit\": \"%s\",\n  \"note\": \"%s\",\n  \"results\": [",
	       report->kernel, report_unit(report), report_note(report));
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		printf("%s\n    {\"row\": \"%s\", \"label\": \"%s\", \"method\": \"%s\", ",
		       i ? "," : "", result->row->id, result->row->label, result->method->name);
		printf("\"scale\": %d, \"unit\": \"%s\", \"samples\": %zu, ", result->scale,
		       result->row->unit ?: report_unit(report), result->samples);
		printf("\"median\": %.8g, \"least\": %.8g, \"most\": %.8g, \"faults\": %.8g}",
		       result->median, result->least, result->most, result->faults);
	}
	printf("\n  ],\n  \"targets\": [");
	for (size_t i = 0; i < report->verdict_count; i++) {
		const struct verdict *verdict = &report->verdicts[i];

		printf("%s\n    {\"row\": \"%s\", \"method\": \"%s\", \"target\": \"%s\", \"value\": ",
		       i ? "," : "", verdict->result->row->id, verdict->result->method->name,
		       verdict->wording);
		if (isnan(verdict->value))
			printf("null");
		else
			printf("%.6g", verdict->value);
		printf(", \"limit\": %.6g, \"outcome\": \"%s\"}", verdict->limit, verdict->outcome);
	}
	printf("\n  ]\n}\n");
}
