# SPDX-License-Identifier: MIT
$(call check_test,tests/fabric/fabric,\
	$(wildcard tests/fabric/*.c tests/fabric/helpers/*.c) $(SUPPORT_SOURCES),-lxrma -lfabric,\
	-Wno-unused-parameter)
$(call test_program,tests/fabric/pgas,tests/fabric/programs/pgas.c,-lfabric)

# MPI_NAME and MPI_PREFIX name one of the conda-forge environments, which the suite passes.
ifdef MPI_NAME
$(call test_program,tests/fabric/job-$(MPI_NAME),tests/fabric/programs/job.c,\
	-L$(MPI_PREFIX)/lib -Wl$(comma)-rpath$(comma)$(MPI_PREFIX)/lib -lmpi,\
	-isystem $(MPI_PREFIX)/include)
endif
