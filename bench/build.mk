# SPDX-License-Identifier: MIT
$(call test_program,bench/demo,bench/demo.c,-lxrma)
$(call test_program,bench/report,$(wildcard bench/report/*.c),-lm)

# bench_program NAME, SOURCES, LIBS, FLAGS, SOURCES FROM ELSEWHERE
# Lazy binding would be charged to a first call.
bench_program = $(call test_program,bench/$(1),$(addprefix bench/,harness.c $(2)) $(5),\
	-lxrma -Wl$(comma)-z$(comma)now $(3),$(4))

$(foreach name,touch small copy cache together,\
	$(call bench_program,$(name),$(name).c sharing.c,-ldl))
$(call bench_program,patterns,patterns.c numa.c sharing.c,-ldl)
$(call bench_program,locks,locks.c probes.c sharing.c,-ldl)
$(call bench_program,keys,keys.c keys-xrma.c)
$(foreach name,fabric footprint linked,\
	$(call bench_program,$(name),$(name).c endpoint.c,-lfabric))
$(call bench_program,table,table.c,-lxrma-fabric -lfabric)

# MVAPICH is the prefix of the environment in tests/clients/conda.txt, which also has UCX.
ifdef MVAPICH
$(call bench_program,keys-ucx,keys.c keys-ucx.c,$$(mvapich_libs) -luct -lucs,$$(mvapich_flags))
$(call bench_program,mpi,mpi.c,$$(mvapich_libs) -lmpi -ldl,$$(mvapich_flags),\
	tests/clients/orderly_end.c)
endif
