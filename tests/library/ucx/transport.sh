# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Debian's UCX lacks the xpmem transport. These build it from the matching source package.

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
