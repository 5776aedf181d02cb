# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Helpers for the project's scripts and suites. Source it from bash.

# shellcheck disable=SC2034 # for the scripts that source this file
TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
BUILD=$TOP/build
CACHE=${XRMA_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/xrma}
PATH=$PATH:/usr/sbin:/sbin

say() { echo "$*" >&2; }

die() {
	say "${0##*/}: $*"
	exit 1
}

digest() { sha256sum | cut -c1-12; }

# words FILE...: the words of package lists, without their comments.
words() { sed 's/#.*//' "$@" | xargs -r -n1; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output status=0

	output=$("$@" 2>&1) || status=$?
	[ "$status" = 0 ] || say "$output"
	return "$status"
}

# cached NAME COMMAND...: prints the cache directory NAME. If it is not complete yet, COMMAND
# fills it first, as its working directory and under `set -e`. Concurrent callers wait.
# Kernel trees and conda environments remember their path, so the directory is built in place,
# and a stamp beside it says that it is complete.
cached() {
	local directory=$CACHE/$1

	shift
	mkdir -p "$(dirname "$directory")"
	if [ ! -e "$directory.done" ] || [ ! -d "$directory" ]; then
		(
			flock 9
			[ -e "$directory.done" ] && [ -d "$directory" ] && exit
			rm -rf "$directory" "$directory.done"
			umask 022
			mkdir "$directory"
			cd "$directory" || exit
			# A new shell, because `set -e` has no effect inside a condition.
			export TOP BUILD CACHE
			bash -c "$(declare -f); set -euo pipefail; shopt -s inherit_errexit
				 \"\$@\"" "$0" "$@" >&2 9>&- && touch "$directory.done"
		) 9>"$directory.lock" || return
	fi
	echo "$directory"
}

# deb_field PACKAGE FIELD: a field of the version that apt would install.
deb_field() {
	apt-cache show --no-all-versions "$1" 2>/dev/null | sed -n "s/^$2: //p" | grep -m1 . ||
		die "apt does not know the package $1: run apt-get update, on Debian 12"
}

# deb_unpack PACKAGE...: unpacks packages into the working directory. Installs nothing.
deb_unpack() {
	local package

	say "Downloading $*"
	quietly apt-get -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 download "$@"
	for package in ./*.deb; do
		dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink --no-same-owner
		rm "$package"
	done
}

# deb_tree PACKAGE...: prints a cached directory that holds the packages' files.
deb_tree() {
	local package versions=

	for package; do
		versions+=" $package=$(deb_field "$package" Version)" || return
	done
	cached "deb/$1-$(digest <<<"$versions")" deb_unpack "$@"
}

# The source index is kept apart, so that the system's apt needs no deb-src line and no root.
deb_unpack_source() {
	local apt=(apt-get -o "Dir::Etc::SourceList=$PWD/apt/sources.list"
		-o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/apt/lists"
		-o "Dir::Cache=$PWD/apt" -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3)

	say "Downloading the source of $2"
	mkdir -p apt/lists/partial download
	apt-cache madison "$1" | awk -F' [|] ' '$3 ~ /Packages$/ {
		split($3, from, " "); sub("/", " ", from[2]); print "deb-src", from[1], from[2] }' |
		sort -u >apt/sources.list
	quietly "${apt[@]}" update
	(cd download && quietly "${apt[@]}" source "$2")
	mkdir -p "$(dirname "$3")"
	mv download/*/"$3" "$3"
	rm -rf apt download
}

# deb_source PACKAGE PATH: prints a cached directory with that part of an installed package's source.
deb_source() {
	local source

	source=$(dpkg-query -Wf '${source:Package}=${source:Version}' "$1") || return
	cached "source/${source/=/-}-$(digest <<<"$2")" deb_unpack_source "$1" "$source" "$2"
}

have_conda() { command -v micromamba >/dev/null; }

conda_create() {
	local prefix=$PWD

	say "Installing $* from conda-forge"
	cd / && rmdir "$prefix"
	MAMBA_ROOT_PREFIX=$CACHE/conda/root quietly flock "$CACHE/conda/root.lock" \
		micromamba create --yes --no-rc --override-channels -c conda-forge -p "$prefix" "$@"
}

# conda_env LIST: prints the prefix of a cached environment with the packages in the file LIST.
# Lists with the same packages share it.
conda_env() {
	local specs

	mapfile -t specs < <(words "$1" | sort)
	[ "${#specs[@]}" != 0 ] || die "$1 names no package"
	cached "conda/${specs[0]%%[=<>]*}-$(digest <<<"${specs[*]}")" conda_create "${specs[@]}"
}

# Suites report each result on a line of its own, which scripts/test counts.
pass() { echo "PASS: $*"; }
fail() { echo "FAIL: $*"; }
skip() { echo "SKIP: $*"; }

# check NAME COMMAND...: runs the command as one test.
check() {
	local name=$1

	shift
	if "$@"; then pass "$name"; else fail "$name"; fi
}

# need_conda WHAT: true if micromamba is there. Otherwise WHAT fails.
need_conda() {
	have_conda && return
	fail "$1 cannot run: install micromamba, which Debian 12 does not package, and put it on PATH"
	return 1
}
