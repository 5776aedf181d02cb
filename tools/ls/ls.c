// SPDX-License-Identifier: MIT
/* xrma ls: who exports what, and who maps it, in full or as a summary. */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ls.h"

/* Of a terminal that does not tell, such as a serial console */
#define USUAL_ROWS 24

/* The rows that a terminal has above the next prompt, or 0 if the output is not a terminal */
static size_t free_rows(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		return 0;
	return (size.ws_row > 1 ? size.ws_row : USUAL_ROWS) - 1;
}

static int show(const struct listing *listing, const struct options *options)
{
	size_t rows = free_rows();

	if (options->layout == LAYOUT_SUMMARY)
		return show_summary(listing, options->json, 0);
	/* Scripts get everything, and so does whoever asks about one process. */
	if (options->layout == LAYOUT_LONG || options->json || options->pid || !rows ||
	    details_fit(listing, rows))
		return show_details(listing, options->json);
	return show_summary(listing, false, rows);
}

int run_ls(const struct options *options)
{
	struct listing listing = { 0 };
	int error = list_processes(options, &listing);

	if (!error)
		error = show(&listing, options);
	free(listing.processes);
	return error ? report_process_error(options->pid, error) : EXIT_SUCCESS;
}
