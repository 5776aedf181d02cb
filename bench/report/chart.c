// SPDX-License-Identifier: MIT
/*
 * An SVG chart of every row that is in the clock's unit and has a rival. Wins go right from the
 * axis and losses go left, on the same logarithmic scale.
 */
#include <math.h>

#include "report.h"

enum {
	WIDTH = 980,
	LABELS = 340,
	AXIS = 560,
	DOUBLING = 40,
	MOST_DOUBLINGS = 5,
	TOP = 62,
	STEP = 16,
	BAR = 11
};

static void draw_bar(int y, const struct result *ours, const struct result *rival)
{
	static const char *const colours[] = { "#1f6fb5", "#8a9099", "#d0342c" };
	const char *colour = colours[compare_costs(ours, rival) + 1];
	const double doublings = log2(rival->median / ours->median);
	const double length = fmax(DOUBLING * fmin(fabs(doublings), MOST_DOUBLINGS), 1);

	printf("<text x='%d' y='%d' text-anchor='end'>%s</text>\n", LABELS, y + BAR - 1,
	       ours->row->label);
	printf("<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>\n",
	       doublings < 0 ? AXIS - length : AXIS, y, length, BAR, colour);
	printf("<text x='%.0f' y='%d' fill='%s'>", AXIS + (doublings < 0 ? 0 : length) + 6,
	       y + BAR - 1, colour);
	print_comparison(ours, rival);
	printf("</text>\n");
}

/* Returns where the next section starts. */
static int lay_out_section(const struct report *report, const struct section *section, int top,
			   bool draw)
{
	int y = top + STEP + 6;
	bool empty = true;

	for (const struct row *row = section->rows; row->id; row++) {
		const struct result *ours = find_ours(report, row->id);
		const struct result *rival = find_cheapest_rival(report, row->id);

		if (row->unit || !ours || !rival || ours->median <= 0 || rival->median <= 0)
			continue;
		if (draw)
			draw_bar(y, ours, rival);
		y += STEP;
		empty = false;
	}
	if (draw && !empty)
		printf("<text x='%d' y='%d' text-anchor='end' font-weight='bold'>%s</text>\n",
		       LABELS, top + STEP, section->title);
	return empty ? top : y;
}

static int lay_out(const struct report *report, bool draw)
{
	int y = TOP;

	for (const struct section *section = sections; section->name; section++)
		y = lay_out_section(report, section, y, draw);
	return y;
}

static void draw_grid(int bottom)
{
	for (int i = -MOST_DOUBLINGS; i <= MOST_DOUBLINGS; i++) {
		const int x = AXIS + i * DOUBLING;

		printf("<path d='M%d %dV%d' stroke='%s'/>\n", x, TOP, bottom,
		       i ? "#e4e7eb" : "#222");
		printf("<text x='%d' y='%d' text-anchor='middle'>%dx</text>\n", x, TOP - 5,
		       1 << (i < 0 ? -i : i));
	}
}

void print_chart(const struct report *report)
{
	const int bottom = lay_out(report, false);

	printf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
	       "font-family='sans-serif' font-size='11' fill='#222'>\n",
	       WIDTH, bottom + 8);
	printf("<rect width='100%%' height='100%%' fill='white'/>\n");
	printf("<text x='12' y='20' font-size='14' font-weight='bold'>"
	       "xrma against the cheapest alternative: dearer to the left, cheaper to the right"
	       "</text>\n");
	printf("<text x='12' y='38'>Linux %s. %s</text>\n", report->kernel, report_note(report));
	draw_grid(bottom);
	lay_out(report, true);
	printf("</svg>\n");
}
