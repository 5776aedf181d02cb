// SPDX-License-Identifier: MIT
/* Each step of each scenario fails in turn. */
#include <inttypes.h>

#include "debug/common/injector.h"
#include "injection.h"

#define MOST_STEPS 2000
/* A slab that happens to need a new page shifts the count, so one pass can skip a step. */
#define PASSES 2

struct outcome {
	bool injected;
	int error;
};

static int make_call(const struct scenario *scenario, struct fixture *fixture)
{
	if (scenario->call)
		return scenario->call(fixture);
	return SYS_RESULT(ioctl(fixture->fd, scenario->request, &fixture->arguments));
}

static void recover(const struct scenario *scenario, struct fixture *fixture, unsigned int nth,
		    const struct outcome *outcome, struct levels before)
{
	struct levels after = node_levels(fixture);
	int error;

	if (!outcome->injected || (outcome->error != -ENOMEM && outcome->error != -EFAULT))
		violation("wrong error", "%s, step %u: %s", scenario->name, nth,
			  strerror(-outcome->error));
	/* The levels after these are of caches, which may have grown. */
	for (enum xrma_counter i = 0; i <= XRMA_COUNTER_PINS; i++)
		if (after.counts[i] != before.counts[i])
			violation("unclean failure",
				  "%s, step %u: %s went from %" PRIu64 " to %" PRIu64,
				  scenario->name, nth, counter_name(i), before.counts[i],
				  after.counts[i]);
	error = make_call(scenario, fixture);
	if (error)
		violation("unclean failure", "%s, step %u: the next try gave: %s", scenario->name,
			  nth, strerror(-error));
}

/* With `nth` 0 nothing fails. */
static struct outcome attempt(const struct scenario *scenario, struct fixture *fixture,
			      int injector, unsigned int nth)
{
	struct levels before;
	struct outcome outcome;

	fixture_set_up(fixture, scenario);
	before = node_levels(fixture);

	injector_arm(injector, nth);
	outcome.error = make_call(scenario, fixture);
	outcome.injected = injector_disarm(injector) && nth;

	if (outcome.error)
		recover(scenario, fixture, nth, &outcome, before);
	if (scenario->verify)
		scenario->verify(fixture);
	fixture_tear_down(fixture);
	return outcome;
}

/* Returns how many failures it injected. */
static unsigned int sweep(const struct scenario *scenario, struct fixture *fixture, int injector)
{
	unsigned int injections = 0, no_memory = 0, bad_address = 0;

	printf("  %-32s", scenario->name);
	fflush(stdout);
	/* This brings in the test's own code and stack. */
	attempt(scenario, fixture, injector, 0);
	for (int pass = 0; pass < PASSES; pass++) {
		for (unsigned int nth = 1;; nth++) {
			struct outcome outcome = attempt(scenario, fixture, injector, nth);

			if (!outcome.injected)
				break;
			if (nth == MOST_STEPS)
				ck_abort_msg("%s never ends", scenario->name);
			injections++;
			no_memory += outcome.error == -ENOMEM;
			bad_address += outcome.error == -EFAULT;
		}
	}
	printf(" %3u injected: %2u ENOMEM, %2u EFAULT\n", injections, no_memory, bad_address);

	/* A fault returns no error. But it copies nothing, so whatever failed was an allocation. */
	if (scenario->allocates && !(scenario->request ? no_memory : injections))
		ck_abort_msg("no allocation of %s was made to fail", scenario->name);
	return injections;
}

TEST(each_step_fails_cleanly, .timeout = 1800)
{
	struct fixture fixture;
	uint64_t pinned = pinned_pages();
	unsigned int failures = 0;
	int injector;

	ck_assert_msg(injector_prepare(), "this kernel has no fault injection");
	fixture_init(&fixture);
	ASSERT_SYS(injector = injector_open());
	for (size_t i = 0; i < scenario_count; i++)
		failures += sweep(&scenarios[i], &fixture, injector);
	printf("injection: %u failures in %zu scenarios\n", failures, scenario_count);
	await_pinned_pages(pinned);
}

static bool has_scenario(unsigned long request)
{
	for (size_t i = 0; i < scenario_count; i++)
		if (scenarios[i].request == request)
			return true;
	return false;
}

TEST(every_ioctl_has_a_scenario)
{
	assert_every_ioctl(has_scenario);
}
