// SPDX-License-Identifier: MIT
/* Pages land where the owner's own touch would put them. These need CPU N on NUMA node N, of two. */
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers/helpers.h"

#define PAGES 1024
#define LENGTH (PAGES * PAGE)
#define NODE(n) (1UL << (n))
#define BALANCING "/proc/sys/kernel/numa_balancing"

static void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	ASSERT_SYS(sched_setaffinity(0, sizeof(set), &set));
}

static void set_policy(int mode, unsigned long nodes)
{
	ASSERT_SYS(syscall(SYS_set_mempolicy, mode, nodes ? &nodes : NULL, 64));
}

static int own_policy(void)
{
	int mode;

	ASSERT_SYS(syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0));
	return mode;
}

static size_t pages_on_node(char *memory, int node)
{
	static void *pages[PAGES];
	static int nodes[PAGES];
	size_t count = 0;

	for (size_t i = 0; i < PAGES; i++)
		pages[i] = memory + i * PAGE;
	ASSERT_SYS(syscall(SYS_move_pages, 0, PAGES, pages, NULL, nodes, 0));
	for (size_t i = 0; i < PAGES; i++)
		count += nodes[i] == node;
	return count;
}

/* The caller is the owner, on node 0. The peer runs on node 1. */
static struct share share_across_nodes(bool shared)
{
	struct peer *peer = peer_start();
	struct share share;

	run_on(0);
	PEER_CALL(peer, run_on, 1);
	share = share_with(peer, shared ? map_shared(LENGTH) : map_aligned(LENGTH), LENGTH);
	ASSERT_SYS(madvise(share.memory, LENGTH, MADV_NOHUGEPAGE));
	return share;
}

enum {
	BY_LOADS,
	BY_STORES,
	BY_COPY,
	BY_PREFAULT,
	WAYS
};

static void use_all(int way, uint64_t permit, char *view)
{
	if (way == BY_LOADS)
		touch_pages(view, LENGTH);
	else if (way == BY_STORES)
		pattern_fill(view, LENGTH, 1);
	else if (way == BY_COPY)
		ASSERT_OK(copy_pattern_to(permit, 0, LENGTH, 1));
	else
		ASSERT_OK(xrma_prefault(view, LENGTH, XRMA_PREFAULT_WRITE));
}

TEST(new_pages_land_on_the_owners_node, .runs = 2 * WAYS, .tags = "numa")
{
	struct share share = share_across_nodes(_i % 2);

	change_setting(BALANCING, "0");
	PEER_CALL(share.peer, use_all, _i / 2, share.permit, share.view);
	ck_assert_uint_eq(pages_on_node(share.memory, 0), PAGES);
	ck_assert_int_eq(PEER_CALL(share.peer, own_policy), MPOL_DEFAULT);
}

static const struct {
	int mode;
	unsigned long nodes, peers_nodes;
	size_t on_node_0;
} policies[] = {
	{ MPOL_DEFAULT, 0, NODE(1), PAGES },
	{ MPOL_LOCAL, 0, NODE(1), PAGES },
	{ MPOL_BIND, NODE(0), NODE(1), PAGES },
	{ MPOL_BIND, NODE(1), NODE(0), 0 },
	{ MPOL_PREFERRED, NODE(1), NODE(0), 0 },
	{ MPOL_INTERLEAVE, NODE(0) | NODE(1), NODE(1), PAGES / 2 },
};

TEST(the_owners_policy_counts_and_not_the_peers, .runs = ARRAY_SIZE(policies), .tags = "numa")
{
	struct share share = share_across_nodes(false);

	change_setting(BALANCING, "0");
	set_policy(policies[_i].mode, policies[_i].nodes);
	PEER_CALL(share.peer, set_policy, MPOL_BIND, policies[_i].peers_nodes);
	PEER_CALL(share.peer, use_all, BY_STORES, share.permit, share.view);
	ck_assert_uint_eq(pages_on_node(share.memory, 0), policies[_i].on_node_0);
	ck_assert_int_eq(PEER_CALL(share.peer, own_policy), MPOL_BIND);
}

TEST(a_mappings_own_policy_comes_first, .tags = "numa")
{
	struct share share = share_across_nodes(false);
	unsigned long nodes = NODE(1);

	ASSERT_SYS(syscall(SYS_mbind, share.memory, LENGTH, MPOL_BIND, &nodes, 64, 0));
	PEER_CALL(share.peer, use_all, BY_STORES, share.permit, share.view);
	ck_assert_uint_eq(pages_on_node(share.memory, 1), PAGES);
}

TEST(a_peer_that_may_not_use_the_owners_node_still_gets_pages, .tags = "numa")
{
	struct share share = share_across_nodes(false);
	const char *cgroup = "/sys/fs/cgroup/node1";
	char pid[16];

	set_policy(MPOL_BIND, NODE(0));
	ASSERT_OK(write_text("+cpuset", "/sys/fs/cgroup/cgroup.subtree_control"));
	mkdir(cgroup, 0755);
	snprintf(pid, sizeof(pid), "%d", share.peer->pid);
	ASSERT_OK(write_text("1", "%s/cpuset.mems", cgroup));
	ASSERT_OK(write_text(pid, "%s/cgroup.procs", cgroup));
	PEER_CALL(share.peer, use_all, BY_STORES, share.permit, share.view);
	ck_assert(pattern_matches(share.memory, LENGTH, 1));
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

/* The scanner runs on the owner's CPU time. It has marked the pages when they leave the cache. */
static void compute_until_scanned(void)
{
	double start = seconds_now();

	while (OWN_COUNTER(CACHE_BYTES))
		ck_assert_msg(seconds_now() - start < 100, "NUMA balancing made no scan");
}

TEST(a_peer_moves_no_page_that_balancing_has_marked, .runs = BY_PREFAULT, .tags = "numa")
{
	struct share share = share_across_nodes(false);
	uint64_t walked;

	/* With one thread, the scanner passes over pages that are on the owner's node. */
	start_thread(sleep_for_ever, NULL);
	change_setting(BALANCING, "0");
	pattern_fill(share.memory, LENGTH, 1);
	PEER_CALL(share.peer, touch_pages, share.view, LENGTH);
	change_setting(BALANCING, "1");
	compute_until_scanned();
	change_setting(BALANCING, "0");

	walked = OWN_COUNTER(WALKED_PAGES);
	PEER_CALL(share.peer, use_all, _i, share.permit, share.view);
	ck_assert_uint_le(OWN_COUNTER(WALKED_PAGES) - walked, 2 * PAGES);
	ck_assert(pattern_matches(share.memory, LENGTH, 1));
	ck_assert_uint_eq(pages_on_node(share.memory, 0), PAGES);
}
