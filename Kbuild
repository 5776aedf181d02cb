# SPDX-License-Identifier: GPL-2.0-only
obj-m := xrma.o

objects_in = $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(1:%=$(src)/%/*.c))))

# The layers, lowest first
xrma-y := $(foreach layer,kmod/base kmod/core kmod/owner kmod/peer kmod,$(call objects_in,$(layer)))

# The unit tests call the module's internals, so a test build links them in.
ifeq ($(XRMA_KUNIT),1)
xrma-y += $(call objects_in,tests/kunit)
endif

# For a build under emulation, where reading the kernel's headers once for each file takes minutes
ifeq ($(XRMA_ONE_UNIT),1)
CFLAGS_kmod/main.o := $(patsubst %.o,-include $(src)/%.c,$(filter-out kmod/main.o,$(xrma-y)))
xrma-y := kmod/main.o
endif

ccflags-y := -I$(src)/include -I$(src)/kmod -I$(obj)/kmod
ccflags-y += -DXRMA_VERSION='"$(shell cat $(src)/VERSION)"'

quiet_cmd_probe = PROBE   $@
      cmd_probe = $(CONFIG_SHELL) $(src)/kmod/probe.sh $< $@ $(objtree) $(CC) \
		  $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)

$(obj)/kmod/probed.h: $(src)/kmod/probes.txt $(src)/kmod/probe.sh \
		      $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/, $(xrma-y)): $(obj)/kmod/probed.h
targets += kmod/probed.h
