// SPDX-License-Identifier: MIT
#include <time.h>

#include "support.h"

/* Only a failing test waits this long, so it can allow for a very busy emulator. */
#define PATIENCE_SECONDS 45

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void sleep_ms(unsigned int ms)
{
	struct timespec left = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

bool keep_waiting(double start)
{
	double waited = seconds_now() - start;

	sleep_ms(waited < 0.1 ? 2 : 25);
	return waited < PATIENCE_SECONDS;
}
