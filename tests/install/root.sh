# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A clean Debian 12 root with a compiler, DKMS, rpm and one kernel's headers, and ways into a copy.
# shellcheck source=tests/guest/debian.sh
. "$TOP/tests/guest/debian.sh"

# bootstrap RELEASE
bootstrap() {
	say "Building a clean Debian root, once"
	apt_sources bookworm bookworm-updates bookworm-security >sources.list
	apt-config dump Acquire::http Acquire::https Acquire::Retries >apt.conf
	quietly mmdebstrap --variant=apt --dpkgopt=force-unsafe-io --aptopt="$PWD/apt.conf" \
		--include="dkms gcc libc6-dev libfabric-dev linux-headers-$1 openssl pahole pkgconf" \
		--include="rpm systemd udev" bookworm root sources.list
	register_kernel root "$1"
}

# register_kernel ROOT RELEASE: the little of a kernel's package that DKMS and modprobe need.
register_kernel() {
	mkdir -p "$1/lib/modules/$2"
	touch "$1/lib/modules/$2"/modules.{order,builtin,builtin.modinfo}
	depmod -b "$1" "$2"
}

# add_kernel ROOT KERNEL: one from the cache, with its headers.
add_kernel() {
	register_kernel "$1" "${2##*/}"
	ln -s "$2/build" "$1/lib/modules/${2##*/}/build"
}

# add_unfit_kernel ROOT KERNEL RELEASE WORD: what DKMS reads of KERNEL's headers, without the lines
# that have the word. Nothing builds against that.
add_unfit_kernel() {
	local headers=$1/lib/modules/$3/build file

	register_kernel "$1" "$3"
	mkdir -p "$headers/include"
	for file in .config Module.symvers; do
		grep -vw "$4" "$2/build/$file" >"$headers/$file"
	done
}

# add_unfit_kernels ROOT KERNEL: they sort before the real ones.
add_unfit_kernels() {
	add_unfit_kernel "$@" 5.0.0-too-old mmu_interval_notifier_insert
	add_unfit_kernel "$@" 5.0.0-without-hmm CONFIG_HMM_MIRROR
}

# clean_root RELEASE: prints its directory, which is cached and not to be changed.
clean_root() {
	local directory

	directory=$(cached "root/$1-$(declare -f bootstrap | digest)" bootstrap "$1") || return
	echo "$directory/root"
}

# in_root ROOT COMMAND...: runs the command there, on the host's kernel but unable to load modules.
# It sees the cached kernels at their usual path.
in_root() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount --pid --kill-child --mount-proc="$1/proc" sh -ec '
		mkdir -p "$1$0"
		mount --bind -o ro "$0" "$1$0"
		exec setpriv --bounding-set=-sys_module chroot "$@"' "$CACHE/kernel" "$1" \
		env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# boot_root ROOT KERNEL ARGUMENT...: boots a copy of it. The arguments are for tests/guest/run.
# Without random addresses, QEMU translates each program once and not at every exec.
boot_root() {
	local image=$BUILD/tests/install/root.img status=0

	quietly mkfs.ext4 -F -O ^has_journal -d "$1" "$image" 3G || return
	tests/guest/run --kernel "$2" --root-disk "$image" --no-module --no-disks --timeout 1800 \
		--append norandmaps "${@:3}" || status=$?
	rm "$image"
	return "$status"
}
