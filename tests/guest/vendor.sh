# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A guest kernel from a directory into which a vendor's binary and development packages, RPM or
# Debian, have been unpacked. If it holds several kernels, its lib/modules/RELEASE names one.
# The directory is only read. Source this after scripts/common.sh.

# first_of PATH...: prints the first that exists.
first_of() {
	local path

	for path; do
		[ ! -e "$path" ] || { echo "$path" && return; }
	done
	return 1
}

# find_modules DIRECTORY: prints the lib/modules/RELEASE of its only kernel.
find_modules() {
	local found

	if [[ $1 == */lib/modules/* ]]; then
		echo "$1"
		return
	fi
	found=$(realpath -eq "$1"/{,usr/}lib/modules/*/kernel/.. | sort -u) || true
	[ -n "$found" ] || die "$1 has no vmlinuz, and no kernel's modules under lib/modules"
	[[ $found != *$'\n'* ]] || die "$1 has several kernels; name one of:"$'\n'"$found"
	echo "$found"
}

# link_vendor_kernel ROOT MODULES IMAGE HEADERS
link_vendor_kernel() {
	local root=$1 modules=$2 image=$3 headers=$4 release=${2##*/}

	ln -s "$image" vmlinuz
	# Unpacking runs no depmod.
	mkdir -p "lib/modules/$release"
	find "$modules" -mindepth 1 -maxdepth 1 \( -name kernel -o -name modules.order \
		-o -name modules.builtin -o -name modules.builtin.modinfo \) \
		-exec cp -rs -t "lib/modules/$release" {} +
	quietly depmod -b . "$release"
	if grep -q '^include /usr/src/' "$headers/Makefile"; then
		# Debian's names the rest of the headers by where they would be installed.
		cp -rs "$headers" build
		rm build/Makefile
		sed "s|/usr/src/|$root/usr/src/|g" "$headers/Makefile" >build/Makefile
	else
		ln -s "$headers" build
	fi
}

# vendor_kernel DIRECTORY: prints a cached directory of links into it, laid out as a guest kernel.
vendor_kernel() {
	local modules release root image headers key

	modules=$(find_modules "$1") || return
	release=${modules##*/}
	root=${modules%/lib/modules/*}
	root=${root%/usr}
	image=$(first_of "$modules/vmlinuz" "$root/boot/vmlinuz-$release") ||
		die "$1 has no vmlinuz of $release: unpack the kernel's core or image package there"
	headers=$(first_of "$root"/usr/src/{kernels/,linux-headers-}"$release"/Makefile \
		"$root$(readlink "$modules/build")/Makefile") ||
		die "$1 has no headers of $release: unpack its devel or headers packages there"
	headers=${headers%/Makefile}
	key=$({ find -L "$modules/kernel" "$image" "$headers/Makefile" -type f -printf '%p %s %T@\n' |
		sort && declare -f link_vendor_kernel; } | digest)
	cached "vendor/$key/$release" link_vendor_kernel "$root" "$modules" "$image" "$headers"
}
