# SPDX-License-Identifier: MIT
$(call check_test,tests/debug/debug,\
	$(wildcard $(addprefix tests/debug/,common/*.c injection/*.c stress/*.c fuzz/*.c)) \
	$(addprefix tests/module/helpers/,memory.c sharing.c tasks.c) $(SUPPORT_SOURCES),-lxrma)
$(call check_test,tests/debug/races,$(wildcard tests/debug/races/*.c) \
	$(addprefix tests/module/helpers/,memory.c sharing.c tasks.c) $(SUPPORT_SOURCES),-lxrma)

# The debug kernel runs the module's tests too.
tests/debug-programs: tests/module-programs
