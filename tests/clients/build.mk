# SPDX-License-Identifier: MIT
$(call test_program,tests/clients/openmpi-job,tests/clients/job.c,\
	$$(shell $(PKG_CONFIG) --libs ompi-c),$$(shell $(PKG_CONFIG) --cflags ompi-c))
$(call test_program,tests/clients/orderly-end.so,tests/clients/orderly_end.c,-shared -ldl)
$(call test_program,tests/clients/late-rank.so,tests/clients/late_rank.c,-shared -ldl)

# MVAPICH is the prefix of the environment in conda.txt, which the suite passes.
ifdef MVAPICH
mvapich_libs := -L$(MVAPICH)/lib -Wl,-rpath,$(MVAPICH)/lib
mvapich_flags := -isystem $(MVAPICH)/include
$(call test_program,tests/clients/job,tests/clients/job.c,$(mvapich_libs) -lmpi,$(mvapich_flags))
endif
