/* SPDX-License-Identifier: MIT */
/* The clock that the demo and the benchmarks read, and what it counts. */
#ifndef BENCH_CLOCK_H
#define BENCH_CLOCK_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

/* The guest runner sets these variables. */
static inline bool counts_instructions(void)
{
	const char *icount = getenv("GUEST_ICOUNT");

	return icount && *icount;
}

static inline bool is_emulated(void)
{
	const char *accelerator = getenv("GUEST_ACCEL");

	return accelerator && !strcmp(accelerator, "tcg");
}

/* As a file of results names the clock that it was measured with */
static inline const char *clock_name(void)
{
	if (counts_instructions())
		return "instructions";
	return is_emulated() ? "emulated" : "real";
}

static inline const char *unit_of_clock(const char *name)
{
	return !strcmp(name, "instructions") ? "instructions" : "nanoseconds";
}

static inline const char *note_on_clock(const char *name)
{
	if (!strcmp(name, "instructions"))
		return "These figures are emulated: instruction counts, not times.";
	if (!strcmp(name, "emulated"))
		return "These figures are emulated times, which say little about real hardware.";
	return "These figures are times on this machine.";
}

/*
 * The kernel copies with `rep movsb`, which an emulator counts as one instruction a byte, and
 * glibc may not. Only the same instruction can be compared with a copy made by the kernel.
 */
static inline void copy_like_the_kernel(void *to, const void *from, size_t bytes)
{
#ifdef __x86_64__
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
	memcpy(to, from, bytes);
	__asm__ volatile("" : : : "memory");
#endif
}

#endif /* BENCH_CLOCK_H */
