# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What a user does with an installed xrma, in a guest.
# shellcheck source=tests/install/helpers.sh
. tests/install/helpers.sh
cd /tmp || exit

# doctor_approves [COMMAND...]: for a user, every check is ok, but for huge pages on an older kernel.
doctor_approves() {
	local report

	report=$(ulimit -l unlimited && as-user "$@" xrma doctor) || shown "$report" || return
	[ "$(grep -v ' huge_pages ' <<<"$report" | grep -c '^ok ')" = 7 ] || shown "$report"
}

# example_runs EXAMPLES [COMMAND...]: a user builds hello.c with pkg-config alone, and xrma serves it.
example_runs() {
	local counter=/sys/class/misc/xrma/counters/attaches before

	before=$(<"$counter")
	# shellcheck disable=SC2016 # for the user's shell
	prints "the parent reads: hello, parent" as-user "${@:2}" sh -ec \
		'cc "$0/hello.c" -o hello $(pkg-config --cflags --libs xrma) && ./hello' "$1" &&
		[ "$(<"$counter")" = $((before + 1)) ]
}

module_is_gone() { prints_nothing dkms status && fails_with "not found" modprobe xrma; }
