// SPDX-License-Identifier: MIT
#include <err.h>
#include <sys/utsname.h>

#include "../clock.h"
#include "report.h"

static const char usage[] =
	"usage: report FORMAT [FILE...], or report rows SECTION\n"
	"Reads samples or results from the files, or else from standard input. A later file's\n"
	"figures replace an earlier one's. The formats are:\n"
	"  table, json, chart\n"
	"  results   one line a result, which this program can read again\n"
	"  changes   the figures that a later file replaced, and by how much they moved\n"
	"  page      the Markdown on standard input, with new figures between its markers";

static const struct {
	const char *name;
	void (*print)(const struct report *report);
} formats[] = {
	{ "table", print_table },     { "json", print_json },	    { "chart", print_chart },
	{ "results", print_results }, { "changes", print_changes }, { "page", print_page },
};

static void print_rows(const char *name)
{
	const struct section *section = find_section(name);

	if (!section)
		errx(2, "there is no section '%s'", name);
	for (const struct row *row = section->rows; row->id; row++)
		puts(row->id);
}

static void read_files(struct report *report, char **paths)
{
	struct utsname system;

	if (!*paths)
		read_results(report, stdin, "the input");
	for (; *paths; paths++) {
		FILE *file = fopen(*paths, "r");

		if (!file)
			err(1, "%s", *paths);
		read_results(report, file, *paths);
		fclose(file);
	}

	/* Samples that do not say otherwise were taken here. */
	if (!*report->kernel && !uname(&system))
		snprintf(report->kernel, sizeof(report->kernel), "%s", system.release);
	if (!*report->clock)
		snprintf(report->clock, sizeof(report->clock), "%s", clock_name());
}

static void print_report(const char *format, char **paths)
{
	struct report report = { 0 };
	size_t i = 0;

	while (i < ARRAY_SIZE(formats) && strcmp(formats[i].name, format) != 0)
		i++;
	if (i == ARRAY_SIZE(formats))
		errx(2, "%s", usage);
	read_files(&report, paths);
	judge_all(&report);
	formats[i].print(&report);
	free(report.results);
	free(report.verdicts);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "%s", usage);
	if (argc == 3 && !strcmp(argv[1], "rows"))
		print_rows(argv[2]);
	else
		print_report(argv[1], argv + 2);
	if (fclose(stdout))
		err(1, "writing the report");
	return 0;
}
