# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For scripts that run third-party programs in a guest.

counter() { cat "/sys/class/misc/xrma/counters/$1"; }

# pair PORT COMMAND...: runs a server, and once it listens, its client.
pair() {
	local port=$1 server

	shift
	command "$@" >/dev/null &
	server=$!
	until grep -qs ":$(printf %04X "$port") 0*:0000 0A" /proc/net/tcp{,6}; do
		kill -0 "$server" || return
		sleep 0.5
	done
	command "$@" 127.0.0.1 || { kill "$server" && return 1; }
	wait "$server"
}

# through_xrma CLIENT [COUNTER...]: the client succeeds, and the counters rise.
through_xrma() {
	local client=$1 name rise status=0
	local -A before

	shift
	for name in attaches faults "$@"; do
		before[$name]=$(counter "$name") || return
	done
	"$client" || return
	for name in "${!before[@]}"; do
		rise=$(($(counter "$name") - ${before[$name]}))
		echo "$name: +$rise"
		[ "$rise" -gt 0 ] || status=1
	done
	return "$status"
}
