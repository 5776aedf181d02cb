# SPDX-License-Identifier: MIT
# The attach cache is not exported: a library that wants it compiles these too.
CACHE_SOURCES := $(wildcard lib/cache/*.c)
LIBXRMA_SOURCES := $(wildcard lib/*.c lib/md/*.c) $(CACHE_SOURCES)

$(call library,xrma,$(LIBXRMA_SOURCES),,,0,lib/libxrma.map)
$(call library,xpmem,lib/xpmem/xpmem.c,-lxrma,,0,lib/xpmem/libxpmem.map)
