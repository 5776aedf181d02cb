# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Debian's UCX lacks the xpmem transport. These build it from the matching source package.

# The source index is kept apart, so that the system's apt needs no deb-src line and no root.
unpack_ucx_source() {
	local apt=(apt-get -o "Dir::Etc::SourceList=$PWD/apt/sources.list"
		-o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/apt/lists"
		-o "Dir::Cache=$PWD/apt" -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3)

	say "Downloading the source of UCX $1"
	mkdir -p apt/lists/partial
	apt-cache madison libucx0 | awk -F' [|] ' '$3 ~ /Packages$/ {
		split($3, from, " "); sub("/", " ", from[2]); print "deb-src", from[1], from[2] }' |
		sort -u >apt/sources.list
	quietly "${apt[@]}" update
	quietly "${apt[@]}" source "ucx=$1"
	mv ucx-*/src .
	rm -rf apt ucx[-_]*
}

# ucx_source: prints a cached directory with the source of the installed UCX.
ucx_source() {
	local version

	version=$(dpkg-query -Wf '${source:Version}' libucx0) || return
	cached "ucx-source/$version" unpack_ucx_source "$version"
}

# build_ucx_transport SOURCE DIRECTORY: makes DIRECTORY/libuct_xpmem.so, on xrma's libxpmem.
build_ucx_transport() {
	mkdir -p "$2"
	ucx_info -b | grep '^#define' >"$2/config.h"
	quietly "${CC:-cc}" -O1 -shared -fPIC -DHAVE_CONFIG_H -D_GNU_SOURCE \
		-Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
		-Werror=int-conversion -I"$2" -I"$1/src" -I"$TOP/include" \
		-o "$2/libuct_xpmem.so" "$1/src/uct/sm/mm/xpmem/mm_xpmem.c" \
		-Wl,-z,defs -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lxpmem -luct -lucs
}
