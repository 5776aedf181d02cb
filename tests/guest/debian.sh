# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Packages of any Debian suite and architecture, from the host's mirror. The host's apt is left as
# it is. Source this after scripts/common.sh.

# apt_sources SUITE...: a sources.list
apt_sources() {
	local suite label mirror

	for suite; do
		label=Debian
		[[ $suite != *-security ]] || label=Debian-Security
		# shellcheck disable=SC2016 # apt expands it
		mirror=$(env -u APT_CONFIG apt-get indextargets --format '$(REPO_URI)' "Label: $label" |
			sed -n 1p)
		[ -n "$mirror" ] || die "apt has no source labelled $label: add one, and run apt-get update"
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
	done
}

# configure_apt ARCHITECTURE SUITE...
configure_apt() {
	mkdir -p etc/apt/{apt.conf,preferences,sources.list}.d var/{lib/apt/lists,cache/apt/archives}/partial
	: >status
	apt_sources "${@:2}" >etc/apt/sources.list
	printf '%s\n' 'Package: linux-*' 'Pin: release o=Debian Backports' 'Pin-Priority: 500' \
		>etc/apt/preferences
	cat >apt.conf <<-END
		Dir "$PWD";
		Dir::State::status "$PWD/status";
		APT::Architecture "$1";
		APT::Architectures { "$1"; };
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
		$(env -u APT_CONFIG apt-config dump Acquire::http Acquire::https)
	END
}

# use_suites ARCHITECTURE SUITE...: from here on, apt and the deb_* helpers see those suites, and
# nothing installed.
use_suites() {
	local directory

	directory=$(cached "apt/$2-$1-$({ echo "$*" && declare -f configure_apt; } | digest)" \
		configure_apt "$@")
	export APT_CONFIG=$directory/apt.conf
	(
		flock 9
		[ -z "$(find "$directory" -maxdepth 1 -name updated -mtime -1)" ] || exit 0
		quietly apt-get --error-on=any update && touch "$directory/updated"
	) 9>"$directory.lock"
}

# deb_closure PACKAGE...: after use_suites, the packages and all that they depend on.
deb_closure() {
	apt-get --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" { print $2 }'
}

# deb_system PACKAGE...: after use_suites, makes the working directory a system with a merged /usr
# that can run the packages' programs. No maintainer script runs, so any architecture will do.
deb_system() {
	local name packages

	packages=$(deb_closure bash dash coreutils diffutils findutils grep mawk sed "$@")
	for name in bin sbin lib lib64; do
		mkdir -p "usr/$name"
		ln -s "usr/$name" "$name"
	done
	# shellcheck disable=SC2086 # one word for each package
	deb_unpack $packages
	ln -s mawk usr/bin/awk
}
