/* SPDX-License-Identifier: MIT */
/*
 * Adds up what two processes spend inside a library while they take turns. Waiting and
 * switching are left out, as they would be with a core for each.
 */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include "harness.h"

struct meter {
	double spent;
	long faults;
};

/* What a stopwatch shows for doing nothing */
static inline double meter_overhead(void)
{
	static double least;

	for (int i = least ? 0 : 8; i; i--) {
		struct stopwatch watch = stopwatch_start();
		double spent = now() - watch.start;

		least = !least || spent < least ? spent : least;
	}
	return least;
}

static inline void meter_add(struct meter *meter, struct stopwatch watch)
{
	double spent = now() - watch.start;

	meter->faults += faults_so_far() - watch.faults;
	meter->spent += spent - meter_overhead();
}

#endif /* BENCH_METER_H */
