#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# probe.sh PROBES OUTPUT CC FLAGS...
#
# Vendors backport, so features are found by compiling, not by version number.
# All probes share one run of the compiler, each under a file name of its own.
# An error anywhere else is a broken build, not a missing feature.
set -eu
probes=$1 output=$2
shift 2

source_of_probes() {
	printf '#include <linux/%s.h>\n' mm mmu_notifier shrinker
	grep '^[A-Z]' "$probes" | while read -r name statement; do
		printf '#line 1 "probe:%s"\n' "$name"
		printf 'static inline void probe_%s(void) { %s }\n' "$name" "$statement"
	done
}

# GCC would blame a macro's header for an error in its use; Clang does not.
if "$1" -ftrack-macro-expansion=0 -E -x c /dev/null >/dev/null 2>&1; then
	set -- "$@" -ftrack-macro-expansion=0
fi

status=0
log=$(source_of_probes | LC_ALL=C "$@" -DMODULE -DKBUILD_MODNAME='"xrma"' \
	-fdiagnostics-color=never -fsyntax-only -x c - 2>&1) || status=$?
errors=$(printf '%s\n' "$log" | grep ' error: ' || true)

if [ "$status" -ne 0 ] && { [ -z "$errors" ] || printf '%s\n' "$errors" | grep -qv '^probe:'; }; then
	printf '%s\nxrma: cannot compile against the headers of this kernel\n' "$log" >&2
	exit 1
fi

grep '^[A-Z]' "$probes" | while read -r name _; do
	printf '%s\n' "$errors" | grep -q "^probe:$name:" || echo "#define HAVE_$name 1"
done >"$output"
