// SPDX-License-Identifier: MIT
/* The checks of the settings for locked memory and huge pages. */
#include <string.h>
#include <sys/resource.h>

#include "doctor.h"
#include "system.h"

#define THP_SETTING THP_DIRECTORY "/enabled"
/* Less than this holds few of a job's buffers. */
#define AMPLE_MEMLOCK (64UL << 20)

void check_memlock(struct finding *finding)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY) {
		conclude(finding, VERDICT_OK, "no limit on pinned memory");
	} else if (limit.rlim_cur >= AMPLE_MEMLOCK) {
		conclude(finding, VERDICT_OK, "a process may pin %s",
			 size_text(limit.rlim_cur).chars);
	} else {
		conclude(finding, VERDICT_WARNING,
			 "a process may pin only %s; attaching and copying need none",
			 size_text(limit.rlim_cur).chars);
		if (limit.rlim_max >= AMPLE_MEMLOCK)
			prescribe(finding, "ulimit -l hard");
		else
			prescribe(finding,
				  "put '* - memlock unlimited' in /etc/security/limits.conf, "
				  "or LimitMEMLOCK=infinity in the batch daemon's unit");
	}
}

void check_huge_pages(struct finding *finding)
{
	struct text setting = first_line(THP_SETTING);

	if (parameter_is_off("huge_mappings")) {
		conclude(finding, VERDICT_WARNING, "huge mappings are turned off");
		prescribe(finding,
			  "as root: drop huge_mappings=0 from /etc/modprobe.d, then " RELOAD);
	} else if (!has_feature(XRMA_FEATURE_HUGE_MAPPINGS)) {
		conclude(finding, VERDICT_WARNING,
			 "on this kernel, peers map huge pages as small ones, which is slower");
		prescribe(finding,
			  "run a kernel with CONFIG_ARCH_SUPPORTS_PMD_PFNMAP, such as Linux "
			  "6.12 or RHEL 9.6, and without page_table_check");
	} else if (strstr(setting.chars, "[never]")) {
		conclude(finding, VERDICT_WARNING, "transparent huge pages are turned off");
		prescribe(finding, "as root: echo madvise >" THP_SETTING);
	} else {
		conclude(finding, VERDICT_OK, "peers map huge pages whole");
	}
}
