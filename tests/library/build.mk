# SPDX-License-Identifier: MIT
library_helpers := $(wildcard tests/library/helpers/*.c) $(SUPPORT_SOURCES)
library_tests := $(wildcard tests/library/*.c) $(library_helpers)
library_sources := $(LIBXRMA_SOURCES) $(BRIDGE_SOURCES)

# The same tests on the libraries as shipped, and with the libraries' sources under sanitizers
$(call check_test,tests/library/library,\
	$(library_tests) lib/cache/ranges.c lib/bridge/index.c lib/bridge/radix.c,\
	-lxrma-fabric -lxrma -lfabric,-Ilib)
$(call check_test,tests/library/asan,\
	$(library_tests) $(wildcard tests/library/sanitized/*.c) $(library_sources),\
	-lfabric -Wl$(comma)--wrap=malloc$(comma)--wrap=calloc$(comma)--wrap=sysconf,\
	-Ilib -O1 -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
$(call check_test,tests/library/tsan,tests/library/threads.c $(library_helpers) $(library_sources),,\
	-O1 -fsanitize=thread -Wno-tsan)

# It needs a Soft-RoCE device, so nodes/run runs it.
$(call check_test,tests/library/verbs,\
	tests/library/verbs/verbs.c tests/library/network.c $(library_helpers),\
	-lxrma-fabric -lxrma -lfabric)

# libFuzzer comes with clang. Its ASan cannot run a PIE under every kernel's address randomisation.
FUZZ_CC ?= clang
fuzzer = $(call test_program,tests/library/fuzz-$(1),tests/library/fuzz/$(1).c $(2),-no-pie,\
	-Ilib -O1 -fsanitize=fuzzer -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
$(call fuzzer,keys,$(library_sources))
$(call fuzzer,settings,$(addprefix lib/md/,settings.c quantity.c report.c))
$(B)/tests/library/fuzz-keys $(B)/tests/library/fuzz-settings: private override CC = $(FUZZ_CC)
$(B)/obj/tests/library/fuzz-%.o: override CC = $(FUZZ_CC)

# ucx_test MINOR VERSION, LIBS, FLAGS
ucx_test = $(call check_test,tests/library/ucx-1.$(1),\
	tests/library/ucx/interop.c $(addprefix tests/library/helpers/,domain.c owner.c) \
	$(SUPPORT_SOURCES),-lxrma $(2) -luct -lucs,-DEXPECTED_MINOR=$(1) $(3))
$(call ucx_test,13)
$(call test_program,tests/library/openmpi-job,tests/clients/job.c,\
	$$(shell $(PKG_CONFIG) --libs ompi-c),$$(shell $(PKG_CONFIG) --cflags ompi-c))

# MVAPICH is the prefix of the environment in conda.txt, which the suite passes.
ifdef MVAPICH
$(call ucx_test,20,$$(mvapich_libs),$$(mvapich_flags))
endif
