// SPDX-License-Identifier: MIT
/* An SVG bar chart: xrma's cost as a share of what it replaces. */
#include <math.h>
#include <stdio.h>

#include "report.h"

enum {
	LEFT = 340,
	FULL = 300,
	WIDTH = 860,
	TOP = 52,
	STEP = 22,
	BAR = 14
};

static const struct {
	const char *row, *ours, *theirs;
} bars[] = {
	{ "forward", "xrma", "XPMEM" },
	{ "backward", "xrma", "XPMEM" },
	{ "sparse", "xrma", "XPMEM" },
	{ "huge", "xrma", "XPMEM" },
	{ "again", "xrma", "XPMEM" },
	{ "detach", "xrma", "XPMEM" },
	{ "cycle", "xrma", "XPMEM" },
	{ "owner", "xrma", "XPMEM" },
	{ "mpi-once", "xrma-xpmem", "XPMEM" },
	{ "warm-4k", "xrma", "CMA" },
	{ "warm-1m", "xrma", "CMA" },
	{ "cold-1m", "xrma", "CMA" },
	{ "key", "xrma", "UCX" },
	{ "fi-write", "xrma", "shm" },
	{ "fi-add", "xrma", "shm" },
	{ "fi-send", "xrma", "shm" },
};

/* Returns how many bars have both of their results. */
static int for_each_bar(const struct report *report, bool draw)
{
	int count = 0;

	for (size_t i = 0; i < sizeof(bars) / sizeof(bars[0]); i++) {
		const struct result *ours = find_result(report, bars[i].row, bars[i].ours, 1);
		const struct result *theirs = find_result(report, bars[i].row, bars[i].theirs, 1);
		int y = TOP + STEP * count;
		double share, length;

		if (!ours || !theirs || theirs->median <= 0)
			continue;
		count++;
		if (!draw)
			continue;
		share = ours->median / theirs->median;
		length = FULL * fmin(fmax(share, 0), 1.25);
		printf("<text x='%d' y='%d' text-anchor='end'>%s</text>\n", LEFT - 10, y + BAR - 3,
		       ours->row->label);
		printf("<rect x='%d' y='%d' width='%d' height='%d' fill='#d8dce1'/>\n", LEFT, y,
		       FULL, BAR);
		printf("<rect x='%d' y='%d' width='%.1f' height='%d' fill='#1f6fb5'/>\n", LEFT, y,
		       length, BAR);
		printf("<text x='%.0f' y='%d'>%.0f%% of %s</text>\n",
		       LEFT + fmax(length, FULL) + 10, y + BAR - 3, 100 * share, theirs->method);
	}
	return count;
}

void print_chart(const struct report *report)
{
	int height = TOP + STEP * for_each_bar(report, false) + 8;

	printf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
	       "font-family='sans-serif' font-size='12' fill='#222'>\n",
	       WIDTH, height);
	printf("<rect width='100%%' height='100%%' fill='white'/>\n");
	printf("<text x='12' y='20' font-size='14' font-weight='bold'>"
	       "xrma's cost (blue) as a share of the alternative's (grey)</text>\n");
	printf("<text x='12' y='38'>Linux %s. %s</text>\n", report->kernel, report->note);
	for_each_bar(report, true);
	printf("</svg>\n");
}
