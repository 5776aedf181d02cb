# SPDX-License-Identifier: MIT
$(call program,examples/hello,examples/hello.c,-lxrma)

ifeq ($(HAVE_LIBFABRIC),yes)
$(call program,examples/put_get,$(wildcard examples/put_get/*.c),\
	-lxrma-fabric -lxrma $(shell $(PKG_CONFIG) --libs libfabric),\
	$(shell $(PKG_CONFIG) --cflags libfabric))
endif
