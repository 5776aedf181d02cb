# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For a kernel without 9p, such as RHEL's: a disk with copies of those files of the host's that a
# test needs, each at its own path. Source this after scripts/common.sh.

# copy_files DIRECTORY: copies there the files that standard input names, or what they link to.
copy_files() { sort -u | cpio --quiet -pdLum "$1"; }

# Prints the files that standard input names, and the libraries that they need.
with_libraries() {
	local files

	mapfile -t files
	[ "${#files[@]}" != 0 ] || return 0
	printf '%s\n' "${files[@]}"
	# It fails for a script, or a program of another architecture.
	{ ldd "${files[@]}" 2>/dev/null || true; } | sed -nE 's|^\t(.* => )?(/.*) \(0x[0-9a-f]+\)$|\2|p' |
		xargs -r -d '\n' realpath -s
}

# The shells and the everyday commands
basic_programs() {
	local packages=(bash coreutils dash diffutils findutils grep kmod libgcc-s1 mount sed util-linux)
	local path

	for path in $(dpkg -L "${packages[@]}" | grep -E '^/.*(bin/|\.so\.)') /usr/bin/awk /etc/ld.so.cache; do
		[ ! -f "$path" ] || echo "$path"
	done
}

copy_basic_system() {
	local name

	for name in bin sbin lib lib64; do
		[ ! -L "/$name" ] || { mkdir -p "usr/$name" && cp -P "/$name" .; }
	done
	basic_programs | with_libraries | copy_files .
}

# What the build has made for running, without its objects or what suites have left there
built_programs() {
	[ -d "$BUILD" ] || return 0
	find "$BUILD" -maxdepth 4 \( -name obj -o -name kmod -o -name guest \) -prune -o \
		-xtype f -executable -print
}

# named_files WORD...: the files and the programs that a command's words name.
named_files() {
	local word

	for word; do
		[ -f "$word" ] || word=$(type -P -- "$word") || continue
		realpath -s -- "$word"
	done
}

# copy_tree FROM TO [TAR OPTION...]
copy_tree() {
	mkdir -p "$2"
	tar -C "$1" "${@:3}" -c . | tar -C "$2" -x --keep-directory-symlink
}

# make_host_disk IMAGE ROOT OUT SHARE... -- WORD...
#
# ROOT is a system to take instead of the host's basic programs, or empty. OUT becomes /.out.
# The words are the guest's command.
make_host_disk() {
	local image=$1 root=$2 out=$3 stage=$1.d system directory kib

	shift 3
	if [ -n "$root" ]; then
		copy_tree "$root" "$stage$root"
	else
		system=$(cached "system/basic-$({ stat -c %Y /var/lib/dpkg/status &&
			declare -f copy_basic_system basic_programs; } | digest)" copy_basic_system)
		copy_tree "$system" "$stage"
	fi
	copy_tree "$TOP" "$stage$TOP" --exclude=./.git --exclude=./build
	while [ "$1" != -- ]; do
		directory=$(realpath -e "$1")
		copy_tree "$directory" "$stage$directory" --exclude="${stage##*/}"
		shift
	done
	{ built_programs && named_files "${@:2}"; } | with_libraries | copy_files "$stage"
	copy_tree "$out" "$stage/.out" --exclude="${stage##*/}" --exclude=./output.log

	kib=$(du -sk "$stage" | cut -f1)
	quietly mkfs.ext4 -b 4096 -O ^has_journal -N $(($(find "$stage" | wc -l) + 64)) -d "$stage" \
		"$image" $((kib * 5 / 4 + 32768))k
	chmod -R u+w "$stage"
	rm -r "$stage"
}
