# SPDX-License-Identifier: MIT
# MVAPICH is the prefix of the environment in conda.txt, which the suite passes.
ifdef MVAPICH
mvapich_libs := -L$(MVAPICH)/lib -Wl,-rpath,$(MVAPICH)/lib
mvapich_flags := -isystem $(MVAPICH)/include
$(call test_program,tests/clients/job,tests/clients/job.c tests/clients/orderly_end.c,\
	$(mvapich_libs) -lmpi -ldl,$(mvapich_flags))
endif
