# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # for the scripts that source this file
# What the parts of the install suite share, on the host and in guests.
# shellcheck source=scripts/common.sh
. scripts/common.sh

VERSION=$(cat VERSION)
OLD_VERSION=0.0.1
work=$BUILD/tests/install/work
# Has DKMS compile the module as one file, and without the debugging information that it strips.
quickly=(env XRMA_ONE_UNIT=1 KCFLAGS=-g0)

# shown TEXT: explains a failure, and is false.
shown() {
	printf '%s\n' "$*" | sed 's/^/    /' >&2
	return 1
}

# prints REGEX COMMAND...: the command succeeds, and a line of its output matches.
prints() {
	local output

	output=$("${@:2}" 2>&1) || shown "${*:2} failed:"$'\n'"$output" || return
	grep -qE -- "$1" <<<"$output" || shown "${*:2} did not print '$1':"$'\n'"$output"
}

# fails_with REGEX COMMAND...
fails_with() {
	local output

	! output=$("${@:2}" 2>&1) || shown "${*:2} succeeded:"$'\n'"$output" || return
	grep -qE -- "$1" <<<"$output" || shown "${*:2} did not print '$1':"$'\n'"$output"
}

# prints_nothing COMMAND...: and succeeds.
prints_nothing() {
	local output

	{ output=$("$@" 2>&1) && [ -z "$output" ]; } || shown "$*:"$'\n'"$output"
}

# exist DIRECTORY PATH...: links must lead somewhere.
exist() { (cd "$1" && quietly ls -dL "${@:2}"); }

# must NAME COMMAND...: a check that the rest of the script depends on.
must() {
	if quietly "${@:2}"; then pass "$1"; else fail "$1" && exit 1; fi
}

# system_files ROOT: every path in a system, but for those that its own tools keep for themselves.
system_files() {
	(cd "$1" && find etc opt usr var) | LC_ALL=C sort | grep -vE \
		'^var/(log/|cache/(ldconfig|debconf)/|lib/dkms/mok\.|lib/dpkg/[^/]*$|lib/dpkg/triggers/)'
}
