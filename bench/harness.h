/* SPDX-License-Identifier: MIT */
/*
 * What the benchmark programs share. Each is run as `PROGRAM METHOD SCALE`, and prints one line
 * a sample for the report: row, method, scale, cost, page faults.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "clock.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Samples of an operation that is cheap enough to take many */
#define MANY 15

/* From the command line and $SAMPLES. Sizes and counts are multiplied by the scale. */
extern const char *method;
extern size_t scale;
extern int samples;

void harness_init(int argc, char **argv);
bool method_is(const char *name);

_Noreturn void give_up(const char *what, const char *why);
/* For calls that set errno, and those that return a negative errno value */
void require(bool condition, const char *what);
void require_ok(int error, const char *what);

void record(const char *row, double cost, double faults);
long faults_so_far(void);

struct stopwatch {
	long faults;
	double start;
};

struct stopwatch stopwatch_start(void);
/* Records the cost of one of `units`, and all the faults. A NULL row records nothing. */
void stopwatch_stop(struct stopwatch watch, const char *row, size_t units);

/* Records the cost of one call in each of MANY batches, after a call to warm up. */
void measure_repeated(const char *row, void (*operation)(void), int batch);

/* The cheapest of a few copies of that size within this process */
double memcpy_cost(size_t bytes);
double kernel_copy_cost(size_t bytes);

/* The first word of each page of a numbered buffer is its number, from 1. */
char *new_buffer(size_t bytes, bool huge);
void number_pages(char *buffer, size_t bytes);
/* A destination, placed so that it does not collide with its source in the TLB */
char *new_inbox(size_t bytes);
/* Checks a copy of the bytes at `offset` of a numbered buffer, and spoils it for next time. */
void check_inbox(char *inbox, size_t offset, size_t bytes);

static inline void check_page(const char *page, size_t index)
{
	if (*(const volatile uint64_t *)page != index + 1)
		give_up("checking the data", "a page holds the wrong number");
}

/* Whether the process has attached another's memory, by either module */
bool has_attachment(pid_t pid);

/* Writes to a file of the kernel's, such as a sysctl. */
void write_setting(const char *path, const char *text);

/* Memory that processes started later share with this one */
void *new_shared(size_t bytes);

/* A child that runs functions on request, while its parent waits */
struct process {
	pid_t pid;
	int socket;
};

struct process process_start(void);
void process_call(struct process process, void (*function)(void));
/* The two halves of a call, for children that work at the same time */
void process_begin(struct process process, void (*function)(void));
void process_finish(struct process process);
void process_stop(struct process process);

#endif /* BENCH_HARNESS_H */
