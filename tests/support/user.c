// SPDX-License-Identifier: MIT
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "support.h"

void become_user(uid_t uid, gid_t gid)
{
	ASSERT_SYS(setgroups(0, NULL));
	ASSERT_SYS(setresgid(gid, gid, gid));
	ASSERT_SYS(setresuid(uid, uid, uid));
	ASSERT_SYS(prctl(PR_SET_DUMPABLE, 1));
}

void limit_locked_memory(size_t bytes)
{
	const struct rlimit limit = { .rlim_cur = bytes, .rlim_max = bytes };

	ASSERT_SYS(setrlimit(RLIMIT_MEMLOCK, &limit));
}
