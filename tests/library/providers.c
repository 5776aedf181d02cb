// SPDX-License-Identifier: MIT
/* The bridge on real providers: two processes, and the same bytes by both routes */
#include "network.h"

static const struct provider providers[] = {
	{ "tcp,ofi_rxm", "127.0.0.1", ANY_MODE, false },
	{ "tcp,ofi_rxm", "127.0.0.1", FI_MR_BASIC, true },
	{ "sockets", "127.0.0.1", 0, false },
	{ "sockets", "127.0.0.1", FI_MR_BASIC, true },
	{ "shm", NULL, 0, false },
	{ "shm", NULL, ANY_MODE, true },
	{ "xrma", NULL, FI_MR_BASIC, true },
};

TEST(what_one_route_writes_the_other_reads, .runs = ARRAY_SIZE(providers))
{
	check_both_routes(&providers[_i]);
}
