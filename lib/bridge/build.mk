# SPDX-License-Identifier: MIT
# It needs libfabric's headers only: every call goes through the caller's fids.
BRIDGE_SOURCES := $(wildcard lib/bridge/*.c)
HAVE_LIBFABRIC := $(shell $(PKG_CONFIG) --exists libfabric && echo yes)

ifeq ($(HAVE_LIBFABRIC),yes)
$(call library,xrma-fabric,$(BRIDGE_SOURCES) lib/cache/ranges.c lib/md/pages.c lib/md/report.c,\
	-lxrma,$(shell $(PKG_CONFIG) --cflags libfabric),0,lib/bridge/libxrma-fabric.map)
else
.PHONY: no-bridge
all: no-bridge
no-bridge:
	@echo "Not building libxrma-fabric: install libfabric's headers and pkg-config" >&2
endif
