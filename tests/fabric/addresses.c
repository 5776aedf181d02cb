// SPDX-License-Identifier: MIT
/* Address vectors, addresses as text, and services */
#include "helpers/helpers.h"

static void expect_to_reach(struct node *from, fi_addr_t address, struct node *to)
{
	char byte = 0;

	ASSERT_OK(fi_recv(to->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, &byte));
	ASSERT_OK(fi_inject(from->ep, "x", 1, address));
	expect_success(to, &byte);
	ck_assert_int_eq(byte, 'x');
}

TEST(a_removed_address_is_free_for_another_peer)
{
	fi_addr_t address = 0;
	struct name name = { 0 };
	size_t size = sizeof(name);

	pair_open((struct options){ 0 });
	node_open(&self, (struct options){ 0 });
	expect_to_reach(&sender, 0, &receiver);
	ASSERT_OK(fi_av_lookup(sender.av, 0, &name, &size));
	ck_assert_mem_eq(&name, &receiver.name, size);

	ASSERT_OK(fi_av_remove(sender.av, &address, 1, 0));
	ASSERT_ERROR(fi_av_remove(sender.av, &address, 1, 0), FI_EINVAL);
	ASSERT_ERROR(fi_av_lookup(sender.av, 0, &name, &size), FI_EINVAL);
	ASSERT_ERROR(fi_inject(sender.ep, "x", 1, 0), FI_EINVAL);
	ck_assert_uint_eq(node_meet(&sender, &self.name), 0);
	expect_to_reach(&sender, 0, &self);
}

TEST(a_table_counts_up_as_it_grows)
{
	pair_open((struct options){ 0 });
	expect_to_reach(&sender, 0, &receiver);
	for (fi_addr_t address = 1; address < 300; address++)
		ck_assert_uint_eq(node_meet(&sender, &receiver.name), address);
	expect_to_reach(&sender, 299, &receiver);
}

/* A good address, and after it one of another node */
static size_t good_and_bad(char *names)
{
	size_t size = 0;

	ASSERT_ERROR(fi_getname(&self.ep->fid, NULL, &size), FI_ETOOSMALL);
	memcpy(names, &self.name, size);
	memset(names + size, 0x55, size);
	return 2;
}

TEST(a_bad_address_fails_alone)
{
	char names[2 * sizeof(struct name)];
	fi_addr_t addresses[2];
	int errors[2];

	node_open(&self, (struct options){ 0 });
	ck_assert_int_eq(fi_av_insert(self.av, names, good_and_bad(names), addresses, FI_SYNC_ERR,
				      errors),
			 1);
	ck_assert_uint_eq(addresses[0], 0);
	ck_assert_int_eq(errors[0], 0);
	ck_assert_uint_eq(addresses[1], FI_ADDR_NOTAVAIL);
	ck_assert_int_eq(errors[1], FI_EHOSTUNREACH);
}

TEST(insertion_reports_to_an_event_queue)
{
	struct fi_eq_err_entry failure = { 0 };
	char names[2 * sizeof(struct name)];
	struct fi_eq_entry entry;
	struct fid_av *av;
	struct fid_eq *eq;
	uint32_t event;

	node_open(&self, (struct options){ 0 });
	eq = node_eq_open(&self);
	ASSERT_OK(fi_av_open(self.domain, &(struct fi_av_attr){ .flags = FI_EVENT }, &av, NULL));
	ASSERT_ERROR(fi_av_insert(av, names, good_and_bad(names), NULL, 0, names), FI_ENOEQ);
	ASSERT_OK(fi_av_bind(av, &eq->fid, 0));
	ASSERT_OK(fi_av_insert(av, names, good_and_bad(names), NULL, 0, names));

	ASSERT_ERROR(fi_eq_read(eq, &event, &entry, sizeof(entry), 0), FI_EAVAIL);
	ck_assert_int_eq(fi_eq_readerr(eq, &failure, 0), sizeof(failure));
	ck_assert_uint_eq(failure.data, 1);
	ck_assert_int_eq(failure.err, FI_EHOSTUNREACH);
	ck_assert_int_eq(fi_eq_read(eq, &event, &entry, sizeof(entry), 0), sizeof(entry));
	ck_assert_uint_eq(event, FI_AV_COMPLETE);
	ck_assert_ptr_eq(entry.context, names);
	ck_assert_uint_eq(entry.data, 1);
}

TEST(an_address_as_text_names_its_endpoint)
{
	char text[128];
	size_t size = sizeof(text);
	fi_addr_t address;

	pair_open((struct options){ 0 });
	fi_av_straddr(sender.av, &receiver.name, text, &size);
	ck_assert_uint_eq(size, strlen(text) + 1);
	ck_assert_int_eq(fi_av_insertsvc(sender.av, text, NULL, &address, 0, NULL), 1);
	expect_to_reach(&sender, address, &receiver);
}

TEST(a_client_finds_a_server_by_node_and_service)
{
	struct remote *server = remote_start((struct options){ .service = "4711" });
	struct fi_info *info;

	node_open(&self, (struct options){ 0 });
	ASSERT_OK(fi_getinfo(API, "127.0.0.1", "4711", 0, new_hints(), &info));
	ck_assert_uint_eq(node_meet(&self, info->dest_addr), 0);
	send_pattern(SMALL, 1);
	PEER_CALL(server->process, receive_pattern, SMALL, 1);
}

static int find_service(const char *service)
{
	int error = -1;

	fi_av_insertsvc(self.av, NULL, service, NULL, FI_SYNC_ERR, &error);
	return error;
}

TEST(a_service_has_one_endpoint_and_ends_with_it)
{
	struct remote *server = remote_start((struct options){ .service = "store" });
	struct fi_info *info;
	struct fid_ep *ep;

	node_open(&self, (struct options){ 0 });
	ASSERT_OK(fi_getinfo(API, NULL, "store", FI_SOURCE, new_hints(), &info));
	ASSERT_ERROR(fi_endpoint(self.domain, info, &ep, NULL), FI_EADDRINUSE);
	ck_assert_int_eq(find_service("store"), 0);
	ck_assert_int_eq(find_service("other"), FI_ECONNREFUSED);
	peer_kill(server->process);
	ck_assert_int_eq(find_service("store"), FI_ECONNREFUSED);
	ASSERT_OK(fi_endpoint(self.domain, info, &ep, NULL));
	ck_assert_int_eq(find_service("store"), 0);
	close_fid(&ep->fid);
	ck_assert_int_eq(find_service("store"), FI_ECONNREFUSED);
}

TEST(another_user_is_refused)
{
	struct remote *remote = remote_start((struct options){ .service = "store" });

	remote_expose(remote, PAGE, REMOTE_ACCESS);
	become_user(USER_ALICE, USER_ALICE);
	node_open(&self, (struct options){ 0 });
	ck_assert_int_eq(find_service("store"), FI_ECONNREFUSED);
	node_meet(&self, &remote->name);
	ASSERT_OK(fi_write(self.ep, "x", 1, NULL, 0, 0, remote->key, CONTEXT(1)));
	expect_failure(&self, CONTEXT(1), FI_ECONNREFUSED);
	ck_assert(remote_is_untouched(remote, PAGE));
	peer_exit(remote->process);
}
