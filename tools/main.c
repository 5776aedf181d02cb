// SPDX-License-Identifier: MIT
/* The xrma tool's command line. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

#define MIN_INTERVAL 0.01
#define MAX_INTERVAL 86400.0

static const char help[] =
	"Usage: xrma doctor   [--json]\n"
	"       xrma selftest [--json]\n"
	"       xrma ls       [--json] [--long | --summary] [--pid PID] [--user USER]\n"
	"                     [--cgroup CGROUP]\n"
	"       xrma stat     [--json] [--pid PID] [--interval SECONDS [--count N]]\n"
	"\n"
	"Commands:\n"
	"  doctor    check that this node is ready, and name the fix for what is not\n"
	"  selftest  test the module on this kernel, and time it on this hardware\n"
	"  ls        show who exports what, who maps it, and the bytes pinned\n"
	"  stat      show counters, hit rates and the reasons for SIGBUS\n"
	"\n"
	"Options:\n"
	"  -j, --json              write JSON, one object a line\n"
	"  -l, --long              list everything, even past a screenful\n"
	"  -s, --summary           give one line for each job\n"
	"  -p, --pid PID           show one process\n"
	"  -u, --user USER         show the processes of a user, by name or number\n"
	"  -g, --cgroup CGROUP     show those in or under a cgroup, such as job_1234\n"
	"  -i, --interval SECONDS  report what happens in each interval\n"
	"  -c, --count N           stop after N reports\n"
	"  -h, --help              show this text\n"
	"  -V, --version           show the version\n"
	"\n"
	"Exit status: 0 success, 1 failure, 2 bad usage, 3 selftest, ls or stat cannot\n"
	"open /dev/xrma.\n";

static const struct command {
	const char *name;
	int (*run)(const struct options *options);
	bool takes_pid;
	bool takes_interval;
	bool takes_list_options;
} commands[] = {
	{ .name = "doctor", .run = run_doctor },
	{ .name = "selftest", .run = run_selftest },
	{ .name = "ls", .run = run_ls, .takes_pid = true, .takes_list_options = true },
	{ .name = "stat", .run = run_stat, .takes_pid = true, .takes_interval = true },
};

__attribute__((noreturn, format(printf, 1, 2))) static void bad_usage(const char *format, ...)
{
	va_list arguments;

	if (format) {
		fputs("xrma: ", stderr);
		va_start(arguments, format);
		vfprintf(stderr, format, arguments);
		va_end(arguments);
		fputc('\n', stderr);
	}
	fputs("Try 'xrma --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static int parse_positive(const char *option, const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 1 || value > INT_MAX)
		bad_usage("%s needs a whole number from 1 to %d, not '%s'", option, INT_MAX, text);
	return (int)value;
}

static double parse_interval(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	/* Written so that NaN fails */
	if (*end || !(seconds >= MIN_INTERVAL && seconds <= MAX_INTERVAL))
		bad_usage("--interval needs seconds from %g to %g, not '%s'", MIN_INTERVAL,
			  MAX_INTERVAL, text);
	return seconds;
}

/* A name comes first, as for chown. */
static uid_t parse_user(const char *text)
{
	const struct passwd *user = getpwnam(text);
	char *end;
	long number = strtol(text, &end, 10);

	if (user)
		return user->pw_uid;
	if (end == text || *end || number < 0 || number >= ANY_USER)
		bad_usage("--user needs a user's name or number, and there is no '%s'", text);
	return (uid_t)number;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	bad_usage("unknown command '%s': the commands are doctor, selftest, ls and stat", name);
}

static int run_command(int count, char **words, const struct options *options)
{
	const struct command *command;

	if (!count)
		bad_usage("name a command: doctor, selftest, ls or stat");
	command = find_command(words[0]);
	if (count > 1)
		bad_usage("unexpected argument '%s'", words[1]);
	if (options->pid && !command->takes_pid)
		bad_usage("%s takes no --pid", command->name);
	if ((options->interval > 0 || options->count) && !command->takes_interval)
		bad_usage("%s takes no --interval or --count", command->name);
	if ((options->layout != LAYOUT_TO_FIT || options->user != ANY_USER || options->cgroup) &&
	    !command->takes_list_options)
		bad_usage("%s takes no --long, --summary, --user or --cgroup", command->name);
	if (options->count && options->interval <= 0)
		bad_usage("--count needs --interval");
	return command->run(options);
}

static int run(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "long", no_argument, NULL, 'l' },
		{ "summary", no_argument, NULL, 's' },
		{ "pid", required_argument, NULL, 'p' },
		{ "user", required_argument, NULL, 'u' },
		{ "cgroup", required_argument, NULL, 'g' },
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'c' },
		{ "c", required_argument, NULL, 'c' }, /* short for --count, not for --cgroup */
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct options options = { .user = ANY_USER };
	int option;

	while ((option = getopt_long(argc, argv, "jlsp:u:g:i:c:hV", long_options, NULL)) != -1) {
		switch (option) {
		case 'j':
			options.json = true;
			break;
		case 'l':
			options.layout = LAYOUT_LONG;
			break;
		case 's':
			options.layout = LAYOUT_SUMMARY;
			break;
		case 'p':
			options.pid = parse_positive("--pid", optarg);
			break;
		case 'u':
			options.user = parse_user(optarg);
			break;
		case 'g':
			if (!optarg[0])
				bad_usage("--cgroup needs a path or a name, such as job_1234");
			options.cgroup = optarg;
			break;
		case 'i':
			options.interval = parse_interval(optarg);
			break;
		case 'c':
			options.count = parse_positive("--count", optarg);
			break;
		case 'h':
			fputs(help, stdout);
			return EXIT_SUCCESS;
		case 'V':
			printf("xrma %s\n", xrma_version());
			return EXIT_SUCCESS;
		default:
			bad_usage(NULL); /* getopt_long() has said why */
		}
	}
	return run_command(argc - optind, argv + optind, &options);
}

int main(int argc, char **argv)
{
	int status = run(argc, argv);

	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "xrma: cannot write the output: %s\n", strerror(errno));
		return EXIT_FAILURE;
	}
	return status;
}
