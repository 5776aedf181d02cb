# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Debian builds Open MPI's shared-memory component, vader, without XPMEM.

# build_vader DIRECTORY: makes DIRECTORY/mca_btl_vader.so with XPMEM, on xrma's libxpmem.
build_vader() {
	local source headers flags

	source=$(deb_source libopenmpi3 opal/mca/btl/vader) || return
	headers=$(pkg-config --variable=includedir ompi-c)/openmpi
	read -ra flags < <(pkg-config --cflags --libs ompi-c)
	mkdir -p "$1/opal"
	# One source file names a header by its place in the source tree.
	ln -sfn "$headers" "$1/opal/include"
	sed 's/VADER_HAVE_XPMEM 0/VADER_HAVE_XPMEM 1/' "$headers/opal_config.h" >"$1/opal_config.h"
	quietly "${CC:-cc}" -O1 -mcx16 -shared -fPIC -DHAVE_XPMEM_H -include "$1/opal_config.h" \
		-Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
		-Werror=int-conversion -I"$1" -I"$source" -I"$TOP/include" \
		-o "$1/mca_btl_vader.so" "$source"/opal/mca/btl/vader/*.c "${flags[@]}" \
		-Wl,-z,defs -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -lxpmem -lopen-pal
}
