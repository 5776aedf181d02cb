#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# probe.sh PROBES OUTPUT KERNEL_TREE CC FLAGS...
#
# Vendors backport, so features are found by compiling, not by version number.
# All probes share one run of the compiler, each under a file name of its own.
# An error anywhere else is a broken build, not a missing feature.
# This runs before any source is compiled, so an unfit kernel gets one message.
set -eu
probes=$1 output=$2 kernel=$3
shift 3

# entries KINDS: their lines, without the kind
entries() { sed -nE "s/^($1)[[:space:]]+//p" "$probes"; }

# refuse_if LIST
refuse_if() {
	[ -n "$1" ] || return 0
	echo "xrma: this kernel lacks ${1%, }. See kernels.md in xrma's documentation." >&2
	exit 1
}

missing_options() {
	for name in $(entries config); do
		grep -q "^#define CONFIG_$name 1" "$kernel/include/generated/autoconf.h" ||
			printf 'CONFIG_%s, ' "$name"
	done
}

# is_exported NAME[|OTHER]
is_exported() { grep -sqwE "$1" "$kernel/Module.symvers"; }

# A tree that is only prepared has no list. Kbuild warns of that.
missing_exports() {
	[ -s "$kernel/Module.symvers" ] || return 0
	for name in $(entries export); do
		is_exported "$name" || printf 'an exported %s(), ' "${name%%|*}"
	done
}

source_of_probes() {
	printf '#include <linux/%s.h>\n' hmm mempolicy mm mman mmu_notifier sched shrinker workqueue
	printf '#ifdef CONFIG_PAGE_TABLE_CHECK\n#include <linux/page_table_check.h>\n#endif\n'
	entries 'need|have' | while read -r name statement; do
		printf '#line 1 "probe:%s"\n' "$name"
		printf 'static inline void probe_%s(void) { %s }\n' "$name" "$statement"
	done
}

compiles() { ! printf '%s\n' "$errors" | grep -q "^probe:$1:"; }

missing_interfaces() {
	entries need | while read -r name _; do
		compiles "$name" || printf "Linux 5.10's %s(), " "$name"
	done
}

refuse_if "$(missing_options)"

# GCC would blame a macro's header for an error in its use; Clang does not.
if "$1" -ftrack-macro-expansion=0 -E -x c /dev/null >/dev/null 2>&1; then
	set -- "$@" -ftrack-macro-expansion=0
else
	set -- "$@" -ferror-limit=0
fi

# A warning that the build makes an error would read as a missing feature.
status=0
log=$(source_of_probes | LC_ALL=C "$@" -DMODULE -DKBUILD_MODNAME='"xrma"' -Wno-error \
	-fdiagnostics-color=never -fsyntax-only -x c - 2>&1) || status=$?
errors=$(printf '%s\n' "$log" | grep ' error: ' || true)

if [ "$status" -ne 0 ] && { [ -z "$errors" ] || printf '%s\n' "$errors" | grep -qv '^probe:'; }; then
	printf '%s\nxrma: cannot compile against the headers of this kernel\n' "$log" >&2
	exit 1
fi
refuse_if "$(missing_interfaces)$(missing_exports)"

{
	entries have | while read -r name _; do
		! compiles "$name" || echo "#define HAVE_$name 1"
	done
	for name in $(entries symbol); do
		! is_exported "$name" || echo "#define HAVE_EXPORTED_$name 1"
	done
} >"$output"
