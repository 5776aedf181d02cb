#!/bin/bash
# SPDX-License-Identifier: MIT
# Prints the cached directory of the debug kernel, building it first (about 20 CPU-minutes).
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

package=linux-source-6.12
fragment=$TOP/tests/guest/debug-kernel.config

# Kconfig drops a setting silently if its dependencies are not met.
check_config() {
	local line status=0

	while read -r line; do
		case $line in
		CONFIG_*) grep -qxF "$line" "$2" && continue ;;
		"# CONFIG_"*" is not set") grep -q "^$(cut -d' ' -f2 <<<"$line")=" "$2" || continue ;;
		*) continue ;;
		esac
		say "This line of $1 had no effect: $line"
		status=1
	done <"$1"
	return "$status"
}

build_kernel() {
	local package=$1 fragment=$2 kbuild

	deb_unpack "$package"
	mkdir source build
	tar -xf "usr/src/$package.tar.xz" -C source --strip-components=1
	rm -r usr

	# These two options have no prompt: only another symbol can turn them on.
	cat source/Kconfig - >build/Kconfig.top <<-END
		config XRMA_NEEDS
		    def_bool y
		    select MMU_NOTIFIER
		    select HMM_MIRROR
	END
	unset MAKEFLAGS MAKELEVEL
	kbuild=(make -s -C source O="$PWD/build" KBUILD_KCONFIG="$PWD/build/Kconfig.top")
	quietly "${kbuild[@]}" tinyconfig
	cat "$fragment" >>build/.config
	quietly "${kbuild[@]}" olddefconfig
	check_config "$fragment" build/.config

	say "Building the debug kernel, once: about 20 CPU-minutes"
	quietly "${kbuild[@]}" -j"$(nproc)" bzImage modules
	ln -s build/arch/x86/boot/bzImage vmlinuz
}

version=$(deb_field "$package" Version)
key=$(grep -E '^(# )?CONFIG_' "$fragment" | digest)
cached "kernel/debug-$version-$key" build_kernel "$package" "$fragment"
