// SPDX-License-Identifier: MIT
/* Holds xrma's results against its targets, and against other methods. */
#include <math.h>
#include <string.h>

#include "report.h"

#define SCALING_LIMIT 1.2

/* On real hardware, noise can bring a cost less its copy down to nothing. */
static double quotient(const struct result *result, const struct result *reference)
{
	return result && reference && reference->median > 0 ? result->median / reference->median :
							      NAN;
}

static double value_for(const struct report *report, const struct result *result,
			const struct target *target)
{
	const char *own = result->method->name, *method = target->reference_method ?: own;
	double value;

	if (!target->reference_row && !target->reference_method)
		return result->median;
	value = quotient(result,
			 find_result(report, target->reference_row ?: result->row->id, method, 1));
	if (target->as_in_row)
		value /= quotient(find_result(report, target->as_in_row, own, 1),
				  find_result(report, target->as_in_row, method, 1));
	return value;
}

static void judge(struct report *report, const struct result *result, const struct target *target)
{
	struct verdict verdict = { result, target->wording, value_for(report, result, target),
				   target->limit, NULL };

	if (!isfinite(verdict.value)) {
		verdict.value = NAN;
		verdict.outcome = "no reference";
	} else {
		verdict.outcome = verdict.value <= verdict.limit ? "met" : "missed";
	}
	report->verdicts = grow(report->verdicts, report->verdict_count, sizeof(verdict));
	report->verdicts[report->verdict_count++] = verdict;
}

void judge_all(struct report *report)
{
	const bool in_instructions = !strcmp(report->clock, "instructions");

	for (size_t i = 0; i < report->result_count; i++) {
		const struct result *result = &report->results[i];
		const struct target *targets = result->row->targets;
		const struct target scaling = { "at 10x, at most 20% more a unit", SCALING_LIMIT,
						.reference_row = result->row->id };

		if (result->method->role != OURS)
			continue;
		if (result->scale > 1) {
			if (result->median)
				judge(report, result, &scaling);
			continue;
		}
		for (size_t j = 0; j < ARRAY_SIZE(result->row->targets) && targets[j].wording; j++)
			if (in_instructions || !targets[j].instructions_only)
				judge(report, result, &targets[j]);
	}
}

int compare_costs(const struct result *ours, const struct result *theirs)
{
	const double a = ours->median, b = theirs->median;

	if (fabs(a - b) <= (LEVEL - 1) * fmin(fabs(a), fabs(b)))
		return 0;
	return a > b ? 1 : -1;
}

void print_comparison(const struct result *ours, const struct result *theirs)
{
	const int order = compare_costs(ours, theirs);
	const double lower = fmin(ours->median, theirs->median);

	if (order && lower > 0) {
		const double factor = fmax(ours->median, theirs->median) / lower;

		printf("%.*fx ", factor < 2 ? 2 : factor < 10, factor);
	}
	printf("%s %s",
	       !order	 ? "level with" :
	       order < 0 ? "cheaper than" :
			   "dearer than",
	       theirs->method->title);
}
