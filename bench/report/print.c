// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "report.h"

/* Three significant digits at least */
static int decimals(double value)
{
	if (!value || fabs(value) >= 100)
		return 0;
	return 2 - (int)floor(log10(fabs(value)));
}

static void print_result(const struct report *report, const struct result *result)
{
	const struct result *ours = find_result(report, result->row->id, "xrma", 1) ?:
					    find_result(report, result->row->id, "xrma-xpmem", 1);
	double spread = result->median ? (result->most - result->least) / fabs(result->median) : 0;
	char name[40];

	snprintf(name, sizeof(name), result->scale > 1 ? "%s, at %dx" : "%s", result->method,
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
	       report->kernel, report->unit, report->note);
	printf("%36s %14s %8s %8s %7s\n", "cost", "over xrma", "faults", "spread", "samples");
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		if (!i || result->row != result[-1].row)
			printf("%s [%s]\n", result->row->label, result->row->id);
		print_result(report, result);
	}

	printf("\n%-13s %-11s %-33s %8s %8s\n", "Targets", "", "", "value", "limit");
	for (size_t i = 0; i < report->verdict_count; i++) {
		const struct verdict *verdict = &report->verdicts[i];

		printf("%-13s %-11s %-33s ", verdict->result->row->id, verdict->result->method,
		       verdict->wording);
		if (isnan(verdict->value))
			printf("%8s", "-");
		else
			printf("%8.*f", decimals(verdict->value), verdict->value);
		printf(" %8.3g  %s\n", verdict->limit, verdict->outcome);
	}
}

/* No string here needs escaping: they are this program's own, or checked, or a kernel release. */
void print_json(const struct report *report)
{
	printf("{\n  \"kernel\": \"%s\",\n  \"unit\": \"%s\",\n  \"note\": \"%s\",\n  \"results\": [",
	       report->kernel, report->unit, report->note);
	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];

		printf("%s\n    {\"row\": \"%s\", \"label\": \"%s\", \"method\": \"%s\", ",
		       i ? "," : "", result->row->id, result->row->label, result->method);
		printf("\"scale\": %d, \"unit\": \"%s\", \"samples\": %zu, ", result->scale,
		       result->row->unit ?: report->unit, result->samples);
		printf("\"median\": %.8g, \"least\": %.8g, \"most\": %.8g, \"faults\": %.8g}",
		       result->median, result->least, result->most, result->faults);
	}
	printf("\n  ],\n  \"targets\": [");
	for (size_t i = 0; i < report->verdict_count; i++) {
		const struct verdict *verdict = &report->verdicts[i];

		printf("%s\n    {\"row\": \"%s\", \"method\": \"%s\", \"target\": \"%s\", \"value\": ",
		       i ? "," : "", verdict->result->row->id, verdict->result->method,
		       verdict->wording);
		if (isnan(verdict->value))
			printf("null");
		else
			printf("%.6g", verdict->value);
		printf(", \"limit\": %.6g, \"outcome\": \"%s\"}", verdict->limit, verdict->outcome);
	}
	printf("\n  ]\n}\n");
}
