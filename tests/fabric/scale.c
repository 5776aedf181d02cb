// SPDX-License-Identifier: MIT
/* A full node: the memory that peers cost, and work that must not grow with what is unrelated */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "helpers/helpers.h"

#define PEERS 32

static uint64_t status_bytes(const char *field)
{
	return read_field(field, "/proc/self/status") * KIB;
}

/* Another endpoint in the node's domain */
static struct fid_ep *add_endpoint(struct node *node, struct name *name)
{
	size_t size = sizeof(*name);
	struct fid_ep *ep;

	ASSERT_OK(fi_endpoint(node->domain, node->info, &ep, NULL));
	ASSERT_OK(fi_ep_bind(ep, &node->av->fid, 0));
	ASSERT_OK(fi_ep_bind(ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
	ASSERT_OK(fi_enable(ep));
	ASSERT_OK(fi_getname(&ep->fid, name, &size));
	return ep;
}

/* Gives the sender PEERS more, at the addresses from 1 on. */
static void add_peers(struct fid_ep **eps)
{
	for (size_t i = 0; i < PEERS; i++) {
		struct name name;

		eps[i] = add_endpoint(&receiver, &name);
		node_meet(&sender, &name);
	}
}

/* VmData counts all private writable memory, as strict overcommit does. */
TEST(opening_commits_under_4_mib)
{
	uint64_t before = status_bytes("VmData");

	node_open(&self, (struct options){ .progress = FI_PROGRESS_AUTO });
	ck_assert_uint_lt(status_bytes("VmData") - before, 4 * MIB);
}

TEST(a_peer_takes_under_2_mib_of_address_space)
{
	char *memory = map_anonymous(PAGE);
	struct fid_ep *eps[PEERS];
	uint64_t before, key;

	pair_open((struct options){ 0 });
	key = fi_mr_key(node_register(&receiver, memory, PAGE, REMOTE_ACCESS));
	add_peers(eps);
	before = status_bytes("VmSize");
	for (fi_addr_t peer = 1; peer <= PEERS; peer++) {
		ASSERT_OK(fi_inject(sender.ep, memory, 4096, peer));
		ASSERT_OK(fi_inject_write(sender.ep, "x", 1, peer, peer, key));
	}
	expect_nothing(&sender);
	ck_assert(all_bytes_are(memory + 1, PEERS, 'x'));
	ck_assert_uint_lt((status_bytes("VmSize") - before) / PEERS, 2 * MIB);
}

static void send_burst(struct fid_ep *ep)
{
	static char buffer[4000];

	for (int i = 0; i < 10; i++)
		ASSERT_OK(fi_inject(ep, buffer, sizeof(buffer), 0));
	for (int i = 0; i < 10; i++) {
		ASSERT_OK(fi_recv(sender.ep, buffer, sizeof(buffer), NULL, FI_ADDR_UNSPEC, NULL));
		expect_success(&sender, NULL);
	}
}

/* Both sides are in this process, and so are their page tables. The benchmark has the kernel's part. */
TEST(a_pair_that_has_talked_keeps_under_16_kb)
{
	struct fid_ep *eps[PEERS];
	uint64_t before;

	pair_open((struct options){ 0 });
	add_peers(eps);
	send_burst(receiver.ep);
	before = status_bytes("RssAnon") + status_bytes("VmPTE");
	for (size_t i = 0; i < PEERS; i++)
		send_burst(eps[i]);
	/* Each new endpoint also touches its own table of peers for the first time. */
	ck_assert_uint_lt((status_bytes("RssAnon") + status_bytes("VmPTE") - before) / PEERS,
			  16000 + 2 * PAGE);
}

/* How much of the heap has been touched since the last call, as the page tables tell */
static size_t heap_touched(void)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	bool in_heap = false;
	size_t kib = 0;
	char line[512];

	ck_assert_ptr_nonnull(smaps);
	while (fgets(line, sizeof(line), smaps)) {
		in_heap |= !!strstr(line, "[heap]");
		if (in_heap && !strncmp(line, "Referenced:", strlen("Referenced:"))) {
			kib += strtoul(line + strlen("Referenced:"), NULL, 10);
			in_heap = false;
		}
	}
	fclose(smaps);
	ASSERT_OK(write_text("1", "/proc/self/clear_refs"));
	return kib * KIB;
}

/* In the first run the other peer has many messages waiting, and in the second many receives. */
TEST(a_directed_match_does_not_visit_another_peers_queue, .runs = 2)
{
	size_t queued = 0;
	fi_addr_t source;
	char byte;

	ASSERT_SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	pair_open((struct options){ 0 });
	node_open(&self, (struct options){ 0 });
	node_meet(&self, &receiver.name);
	source = node_meet(&receiver, &self.name);
	for (int i = 0; i < 50000; i++) {
		queued += !(_i ? fi_recv(receiver.ep, &byte, 1, NULL, 0, NULL) :
				 fi_inject(sender.ep, "x", 1, 0));
		fi_cq_read(receiver.cq, NULL, 0);
	}
	ck_assert_uint_eq(queued, 50000);
	ck_assert_uint_gt(heap_touched(), 3 * MIB);
	ASSERT_OK(fi_recv(receiver.ep, &byte, 1, NULL, source, &byte));
	ASSERT_OK(fi_inject(self.ep, "y", 1, 0));
	expect_success(&receiver, &byte);
	ck_assert_uint_lt(heap_touched(), MIB);
}

static volatile sig_atomic_t checks;

/* The call does not happen. Its result is then not 0, as it is for a peer that has gone. */
static void count_check(int number)
{
	checks++;
}

/* Traps XRMA_IOC_CHECK_ATTACHMENT. Both of our architectures are little-endian. */
static void count_attachment_checks(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, XRMA_IOC_CHECK_ATTACHMENT, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	signal(SIGSYS, count_check);
	ASSERT_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	ASSERT_SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			 &(struct sock_fprog){ ARRAY_SIZE(filter), filter }));
}

static void post_directed_receives(void)
{
	for (fi_addr_t peer = 1; peer <= PEERS; peer++)
		ASSERT_OK(fi_recv(sender.ep, NULL, 0, NULL, peer, CONTEXT(peer)));
}

TEST(a_departure_has_one_peer_checked_and_leaves_its_event_to_the_application)
{
	uint64_t permit, segment, own_segment, own_permit;
	struct fid_ep *eps[PEERS];

	pair_open((struct options){ 0 });
	add_peers(eps);
	post_directed_receives();
	ASSERT_OK(xrma_make(&self, sizeof(self), 0600, 0, &own_segment));
	ASSERT_OK(xrma_get(own_segment, 0, &own_permit, NULL));
	ASSERT_OK(xrma_remove(own_segment));
	close_fid(&eps[4]->fid);
	count_attachment_checks();
	expect_failure(&sender, CONTEXT(5), FI_ECONNRESET);
	expect_nothing(&sender);
	ck_assert_int_eq(checks, 1);
	ASSERT_OK(xrma_next_event(&permit, &segment));
	ck_assert_uint_eq(permit, own_permit);
}

TEST(a_departure_is_noticed_behind_more_losses_than_the_module_names)
{
	struct fid_ep *eps[PEERS];
	uint64_t segment, permit;

	pair_open((struct options){ 0 });
	add_peers(eps);
	post_directed_receives();
	close_fid(&eps[4]->fid);
	ASSERT_OK(xrma_make(&self, sizeof(self), 0600, 0, &segment));
	for (int i = 0; i < XRMA_STATUS_RECENT; i++)
		ASSERT_OK(xrma_get(segment, 0, &permit, NULL));
	ASSERT_OK(xrma_remove(segment));
	expect_failure(&sender, CONTEXT(5), FI_ECONNRESET);
	expect_nothing(&sender);
}

static void die_here(int number)
{
	raise(SIGKILL);
}

/* It reads the buffer once it has claimed a cell. */
static void die_in_a_send(size_t earlier_sends)
{
	char *buffer = map_anonymous(PAGE);

	while (earlier_sends--)
		ASSERT_OK(fi_inject(self.ep, buffer, 4096, 0));
	signal(SIGSEGV, die_here);
	ASSERT_SYS(mprotect(buffer, PAGE, PROT_NONE));
	fi_inject(self.ep, buffer, 4096, 0);
}

static size_t injects_that_fit(void)
{
	static char buffer[4096];
	struct name name;
	struct fid_ep *ep = add_endpoint(&sender, &name);
	size_t count = 0;

	while (!fi_inject(ep, buffer, sizeof(buffer), 0))
		count++;
	expect_nothing(&self);
	close_fid(&ep->fid);
	expect_nothing(&self);
	return count;
}

/* In the first run it dies with its home cell, and in the second with a common one. */
TEST(a_sender_that_dies_with_a_cell_gives_it_back, .runs = 2)
{
	struct remote *remote = remote_open((struct options){ 0 });
	size_t room;

	node_open(&sender, (struct options){ 0 });
	node_meet(&sender, &self.name);
	room = injects_that_fit();
	PEER_CALL(remote->process, send_pattern, 1, 1);
	receive_pattern(1, 1);
	ASSERT_OK(fi_trecv(self.ep, NULL, 0, NULL, 0, 1, 0, remote));
	PEER_BEGIN(remote->process, die_in_a_send, _i);
	/* No progress until then, which would free the home cell for the last send */
	await_node_counter(XRMA_COUNTER_SEGMENTS, 2);
	expect_failure(&self, remote, FI_ECONNRESET);
	ck_assert_uint_eq(injects_that_fit(), room);
}
