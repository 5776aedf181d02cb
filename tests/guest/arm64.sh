# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# User space for arm64 guests. Source this after scripts/common.sh.
# shellcheck source=tests/guest/debian.sh
. "$TOP/tests/guest/debian.sh"

unpack_arm64_system() {
	use_suites arm64 bookworm bookworm-security
	deb_system busybox-static check libstdc++6 mount util-linux
}

# Prints the cached system to give to tests/guest/run as --root.
arm64_root() { cached system/arm64 unpack_arm64_system; }

# make_for_arm64 TARGET...: into build/arm64
make_for_arm64() {
	local root

	root=$(arm64_root) || return
	make -s -C "$TOP" -j"$(nproc)" B=build/arm64 WERROR=1 PKG_CONFIG=false \
		CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ \
		CPPFLAGS="-idirafter $root/usr/include" \
		CHECK_LIBS="-L$root/usr/lib/aarch64-linux-gnu -lcheck_pic -lsubunit -lm" "$@"
}
