// SPDX-License-Identifier: MIT
/* xrma doctor: runs the checks, and reports what they found. */
#include <stdio.h>
#include <stdlib.h>

#include "doctor.h"
#include "json.h"

#define NAME_WIDTH 11

static const struct check {
	const char *name;
	void (*run)(struct finding *finding);
	enum access needs;
} checks[] = {
	{ .name = "module", .run = check_module },
	{ .name = "device", .run = check_device },
	{ .name = "abi", .run = check_abi, .needs = ACCESS_FULL },
	{ .name = "xpmem", .run = check_xpmem, .needs = ACCESS_XPMEM_ONLY },
	{ .name = "memlock", .run = check_memlock },
	{ .name = "huge_pages", .run = check_huge_pages, .needs = ACCESS_FULL },
	{ .name = "provider", .run = check_provider, .needs = ACCESS_FULL },
	{ .name = "transfer", .run = check_transfer, .needs = ACCESS_XPMEM_ONLY },
};

static void show_finding(const char *name, const struct finding *finding, bool json)
{
	if (json) {
		json_begin_object(NULL);
		json_finding(name, finding);
		json_end_object();
	} else {
		print_finding(name, NAME_WIDTH, finding);
	}
}

int run_doctor(const struct options *options)
{
	enum access access = device_access();
	int totals[VERDICT_COUNT] = { 0 };
	bool ready;

	if (options->json) {
		json_begin_object(NULL);
		json_begin_array("checks");
	}
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = { 0 };

		if (checks[i].needs <= access)
			checks[i].run(&finding);
		else
			conclude(&finding, VERDICT_SKIPPED, "needs %s",
				 access == ACCESS_NONE ? "the device" : XRMA_DEVICE_PATH);
		show_finding(checks[i].name, &finding, options->json);
		totals[finding.verdict]++;
	}

	ready = access != ACCESS_NONE && !totals[VERDICT_FAILED];
	if (options->json) {
		json_end_array();
		json_bool("ready", ready);
		json_end_object();
	} else {
		printf("\nxrma is %s: %d failed, %d warning%s.\n", ready ? "ready" : "not ready",
		       totals[VERDICT_FAILED], totals[VERDICT_WARNING],
		       totals[VERDICT_WARNING] == 1 ? "" : "s");
	}
	return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
