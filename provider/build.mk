# SPDX-License-Identifier: MIT
# The provider is built only where libfabric's headers for providers are installed.
ifeq ($(shell $(PKG_CONFIG) --atleast-version=1.17 libfabric && echo yes),yes)
PROVIDER_SOURCES := $(wildcard provider/*.c provider/*/*.c) $(CACHE_SOURCES) lib/md/quantity.c
# At exit libfabric unloads its providers, under the threads of any domain that is still open.
PROVIDER_LIBS := -Wl$(comma)-z$(comma)nodelete -lxrma $(shell $(PKG_CONFIG) --libs libfabric)
# libfabric fixes the signatures, and most operations ignore some argument.
PROVIDER_FLAGS := -Ilib -Iprovider -fvisibility=hidden -Wno-unused-parameter \
		  $(shell $(PKG_CONFIG) --cflags libfabric)
$(call plugin,xrma-fi,$(PROVIDER_SOURCES),$(PROVIDER_LIBS),$(PROVIDER_FLAGS))
endif
