// SPDX-License-Identifier: GPL-2.0-only
/* The permission check, under real credentials that keep every capability. */
#include <linux/cred.h>

#include "helpers.h"

enum { OWNER = 1000, OTHER = 1001, GROUP = 50, OTHER_GROUP = 51 };
enum { READ_ONLY = 1, READ_WRITE = 3 };

struct identity {
	uid_t uid;
	gid_t gid;
	gid_t supplementary;
};

static const struct identity owner = { OWNER, GROUP, OTHER_GROUP };
static const struct identity colleague = { OTHER, GROUP, OTHER_GROUP };
static const struct identity guest_member = { OTHER, OTHER_GROUP, GROUP };
static const struct identity stranger = { OTHER, OTHER_GROUP, OTHER_GROUP };
static const struct identity root = { 0, 0, 0 };

/* Bit 0: @who gets a read-only permit. Bit 1: a writable one. */
static int rights(struct kunit *test, struct identity who, struct xrma_range range, umode_t mode)
{
	struct xrma_segment segment = {
		.range = range,
		.mode = mode,
		.uid = KUIDT_INIT(OWNER),
		.gid = KGIDT_INIT(GROUP),
	};
	struct group_info *groups = groups_alloc(1);
	struct cred *cred = prepare_creds();
	const struct cred *old;
	int granted;

	KUNIT_ASSERT_NOT_NULL(test, groups);
	KUNIT_ASSERT_NOT_NULL(test, cred);
	groups->gid[0] = KGIDT_INIT(who.supplementary);
	set_groups(cred, groups);
	put_group_info(groups);
	cred->euid = KUIDT_INIT(who.uid);
	cred->egid = KGIDT_INIT(who.gid);

	old = override_creds(cred);
	granted = xrma_segment_admits(&segment, false) | xrma_segment_admits(&segment, true) << 1;
	revert_creds(old);
	put_cred(cred);
	return granted;
}

static void each_class_gets_its_own_bits(struct kunit *test)
{
	static const int by_digit[8] = { [4] = READ_ONLY, [5] = READ_ONLY,
					 [6] = READ_WRITE, [7] = READ_WRITE };
	struct xrma_range range = pages(1, 2);
	umode_t mode;

	for (mode = 0; mode <= 0777; mode++) {
		KUNIT_ASSERT_EQ(test, rights(test, owner, range, mode), by_digit[mode >> 6]);
		KUNIT_ASSERT_EQ(test, rights(test, colleague, range, mode), by_digit[mode >> 3 & 7]);
		KUNIT_ASSERT_EQ(test, rights(test, stranger, range, mode), by_digit[mode & 7]);
	}
}

static void supplementary_groups_count(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rights(test, guest_member, pages(1, 2), 0640), READ_ONLY);
}

static void root_is_nobody_special(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rights(test, root, pages(1, 2), 0660), 0);
	KUNIT_EXPECT_EQ(test, rights(test, root, pages(1, 2), 0664), READ_ONLY);
}

static void whole_space_is_private_unless_allowed(struct kunit *test)
{
	bool setting = xrma_params.share_whole;

	xrma_params.share_whole = false;
	KUNIT_EXPECT_EQ(test, rights(test, owner, XRMA_EVERYTHING, 0666), READ_WRITE);
	KUNIT_EXPECT_EQ(test, rights(test, owner, XRMA_EVERYTHING, 0466), READ_ONLY);
	KUNIT_EXPECT_EQ(test, rights(test, colleague, XRMA_EVERYTHING, 0666), 0);
	KUNIT_EXPECT_EQ(test, rights(test, root, XRMA_EVERYTHING, 0666), 0);
	KUNIT_EXPECT_EQ(test, rights(test, stranger, xrma_range(0, TASK_SIZE_MAX), 0666), 0);

	xrma_params.share_whole = true;
	KUNIT_EXPECT_EQ(test, rights(test, colleague, XRMA_EVERYTHING, 0660), READ_WRITE);
	KUNIT_EXPECT_EQ(test, rights(test, stranger, XRMA_EVERYTHING, 0660), 0);
	xrma_params.share_whole = setting;
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_class_gets_its_own_bits),
	KUNIT_CASE(supplementary_groups_count),
	KUNIT_CASE(root_is_nobody_special),
	KUNIT_CASE(whole_space_is_private_unless_allowed),
	{}
};

static struct kunit_suite access_suite = { .name = "xrma-access", .test_cases = cases };

kunit_test_suite(access_suite);
