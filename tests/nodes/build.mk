# SPDX-License-Identifier: MIT
$(call check_test,tests/nodes/linked,\
	$(wildcard tests/nodes/*.c tests/fabric/helpers/*.c) $(SUPPORT_SOURCES),-lxrma -lfabric,\
	-Wno-unused-parameter)
$(call test_program,tests/nodes/pgas,tests/nodes/programs/pgas.c examples/put_get/job.c,-lfabric,\
	-Iexamples)

# The suite passes these, as that of tests/fabric does.
ifdef MPI_NAME
$(call test_program,tests/nodes/windows-$(MPI_NAME),tests/nodes/programs/windows.c,\
	-L$(MPI_PREFIX)/lib -Wl$(comma)-rpath$(comma)$(MPI_PREFIX)/lib -lmpi,\
	-isystem $(MPI_PREFIX)/include)
endif
