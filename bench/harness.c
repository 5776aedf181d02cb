// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xrma.h>

#include "harness.h"

const char *method = "";
size_t scale;
int samples = 3;

_Noreturn void give_up(const char *what, const char *why)
{
	fprintf(stderr, "%s %s: %s: %s\n", program_invocation_short_name, method, what, why);
	_exit(1);
}

void require(bool condition, const char *what)
{
	if (!condition)
		give_up(what, strerror(errno));
}

void require_ok(int error, const char *what)
{
	if (error < 0)
		give_up(what, xrma_strerror(error));
}

static int parse_count(const char *text, const char *what)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > 100)
		give_up(what, "must be a number from 1 to 100");
	return count;
}

void harness_init(int argc, char **argv)
{
	const char *wanted = getenv("SAMPLES");

	if (argc != 3)
		give_up("usage", "METHOD SCALE; `make bench` runs this program");
	method = argv[1];
	scale = parse_count(argv[2], "the scale");
	if (wanted && *wanted)
		samples = parse_count(wanted, "SAMPLES");
	else if (scale > 1 && counts_instructions())
		samples = 1;
	if (sysconf(_SC_PAGESIZE) != PAGE)
		give_up("the page size", "must be 4 KiB");
}

bool method_is(const char *name)
{
	return !strcmp(method, name);
}

void record(const char *row, double cost, double faults)
{
	dprintf(STDOUT_FILENO, "%s %s %zu %.8g %.8g\n", row, method, scale, cost, faults);
}

long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

struct stopwatch stopwatch_start(void)
{
	struct stopwatch watch;

	now(); /* a new process faults on its first call */
	watch.faults = faults_so_far();
	watch.start = now();
	return watch;
}

void stopwatch_stop(struct stopwatch watch, const char *row, size_t units)
{
	double spent = now() - watch.start;

	if (row)
		record(row, spent / units, faults_so_far() - watch.faults);
}

void measure_repeated(const char *row, void (*operation)(void), int batch)
{
	operation();
	for (int sample = 0; sample < MANY; sample++) {
		struct stopwatch watch = stopwatch_start();
		double spent;

		for (int i = 0; i < batch; i++)
			operation();
		spent = now() - watch.start;
		record(row, spent / batch, (double)(faults_so_far() - watch.faults) / batch);
	}
}

void number_pages(char *buffer, size_t bytes)
{
	for (size_t i = 0; i < bytes / PAGE; i++)
		*(uint64_t *)(buffer + i * PAGE) = i + 1;
}

char *new_buffer(size_t bytes, bool huge)
{
	char *buffer = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(buffer != MAP_FAILED, "mmap");
	buffer += -(uintptr_t)buffer % HUGE_PAGE;
	/* A kernel without huge pages refuses either; touch.c checks what it got. */
	madvise(buffer, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	number_pages(buffer, bytes);
	return buffer;
}

char *new_inbox(size_t bytes)
{
	const size_t shift = 21 * PAGE;

	return new_buffer(bytes + shift, false) + shift;
}

void check_inbox(char *inbox, size_t offset, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += PAGE) {
		check_page(inbox + at, (offset + at) / PAGE);
		*(uint64_t *)(inbox + at) = 0;
	}
}

static double local_copy_cost(void (*copy)(void *, const void *, size_t), size_t bytes)
{
	char *from = new_buffer(bytes, false), *to = new_inbox(bytes);
	double best = INFINITY;

	/* A long copy is slow to emulate, and its count does not vary. */
	for (int i = 0; i < (counts_instructions() && bytes > MIB ? 1 : 5); i++) {
		double start = now(), spent;

		copy(to, from, bytes);
		spent = now() - start;
		best = spent < best ? spent : best;
		check_inbox(to, 0, bytes);
	}
	munmap(from, bytes);
	munmap(to, bytes);
	return best;
}

static void copy_like_libc(void *to, const void *from, size_t bytes)
{
	memcpy(to, from, bytes);
	__asm__ volatile("" : : : "memory");
}

double memcpy_cost(size_t bytes)
{
	return local_copy_cost(copy_like_libc, bytes);
}

double kernel_copy_cost(size_t bytes)
{
	return local_copy_cost(copy_like_the_kernel, bytes);
}

/* An attachment is a mapping of page frames that fork() leaves out. */
bool has_attachment(pid_t pid)
{
	bool found = false;
	char line[512];
	FILE *mappings;

	snprintf(line, sizeof(line), "/proc/%d/smaps", pid);
	mappings = fopen(line, "r");
	require(mappings, line);
	while (fgets(line, sizeof(line), mappings))
		found |= !strncmp(line, "VmFlags:", 8) && strstr(line, " pf") &&
			 strstr(line, " dc");
	fclose(mappings);
	return found;
}

void write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_APPEND);

	require(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text), path);
	close(fd);
}

void *new_shared(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	return memory;
}

static _Noreturn void serve(int socket)
{
	void (*function)(void);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* CMA needs the right to trace, between siblings too. */
	prctl(PR_SET_PTRACER, getppid());
	while (read(socket, &function, sizeof(function)) == sizeof(function)) {
		function();
		require(write(socket, "", 1) == 1, "answering");
	}
	_exit(0);
}

struct process process_start(void)
{
	int ends[2];
	pid_t pid;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	pid = fork();
	require(pid >= 0, "fork");
	close(ends[!pid]);
	if (!pid)
		serve(ends[0]);
	return (struct process){ pid, ends[1] };
}

void process_begin(struct process process, void (*function)(void))
{
	if (send(process.socket, &function, sizeof(function), MSG_NOSIGNAL) != sizeof(function))
		give_up("a child process", "ended early");
}

void process_finish(struct process process)
{
	char done;

	if (read(process.socket, &done, 1) != 1)
		give_up("a child process", "ended early");
}

void process_call(struct process process, void (*function)(void))
{
	process_begin(process, function);
	process_finish(process);
}

void process_stop(struct process process)
{
	int status;

	/* Later children hold this end too, so closing it would not be noticed. */
	shutdown(process.socket, SHUT_RDWR);
	close(process.socket);
	if (waitpid(process.pid, &status, 0) != process.pid || status)
		give_up("a child process", "failed");
}
