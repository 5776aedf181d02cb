// SPDX-License-Identifier: MIT
#include <sys/wait.h>

#include "helpers.h"

struct node self;

static void open_self(struct remote *remote)
{
	node_open(&self, remote->options);
	remote->name = self.name;
}

struct remote *remote_start(struct options options)
{
	struct remote *remote = map_shared(sizeof(*remote));

	remote->options = options;
	remote->process = peer_start();
	PEER_CALL(remote->process, open_self, remote);
	return remote;
}

fi_addr_t remote_meet(struct remote *remote)
{
	remote->our_name = self.name;
	PEER_CALL(remote->process, node_meet, &self, &remote->our_name);
	return node_meet(&self, &remote->name);
}

struct remote *remote_open(struct options options)
{
	struct remote *remote = remote_start(options);

	node_open(&self, options);
	remote_meet(remote);
	return remote;
}

static void expose(struct remote *remote, size_t length, uint64_t access)
{
	bool by_address = self.info->domain_attr->mr_mode & (FI_MR_BASIC | FI_MR_VIRT_ADDR);

	remote->memory = map_pattern(length, REMOTE_SEED);
	remote->mr = node_register(&self, remote->memory, length, access);
	remote->base = by_address ? (uintptr_t)remote->memory : 0;
	remote->key = fi_mr_key(remote->mr);
}

void remote_expose(struct remote *remote, size_t length, uint64_t access)
{
	PEER_CALL(remote->process, expose, remote, length, access);
}

bool remote_is_untouched(struct remote *remote, size_t length)
{
	return PEER_CALL(remote->process, pattern_matches, remote->memory, length, REMOTE_SEED);
}

static uint64_t load_word(const uint64_t *words, size_t index)
{
	return words[index];
}

uint64_t remote_word(struct remote *remote, size_t index)
{
	return PEER_CALL(remote->process, load_word, (uint64_t *)remote->memory, index);
}

void remote_stop(struct remote *remote)
{
	int status;

	ASSERT_SYS(kill(remote->process->pid, SIGSTOP));
	ASSERT_SYS(waitpid(remote->process->pid, &status, WUNTRACED));
	ck_assert(WIFSTOPPED(status));
}

void remote_continue(struct remote *remote)
{
	ASSERT_SYS(kill(remote->process->pid, SIGCONT));
}

void remote_kill(struct remote *remote)
{
	uint64_t segments = node_counter(XRMA_COUNTER_SEGMENTS);

	peer_kill(remote->process);
	AWAIT(node_counter(XRMA_COUNTER_SEGMENTS) < segments);
}

void close_fid(struct fid *fid)
{
	ASSERT_OK(fi_close(fid));
}

void send_pattern(size_t length, uint64_t tag)
{
	ASSERT_OK(fi_tsend(self.ep, map_pattern(length, tag), length, NULL, 0, tag, CONTEXT(tag)));
}

void receive_pattern(size_t length, uint64_t tag)
{
	char *buffer = map_anonymous(length);

	ASSERT_OK(fi_trecv(self.ep, buffer, length, NULL, FI_ADDR_UNSPEC, tag, 0, buffer));
	ck_assert_uint_eq(expect_success(&self, buffer).len, length);
	ck_assert(pattern_matches(buffer, length, tag));
	munmap(buffer, length);
}

void expect_one_success(void *context)
{
	expect_success(&self, context);
}
