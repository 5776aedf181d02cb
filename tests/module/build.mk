# SPDX-License-Identifier: MIT
$(call check_test,tests/module/module,\
	$(wildcard tests/module/*.c tests/module/helpers/*.c) $(SUPPORT_SOURCES),-lxpmem -lxrma -ldl)
$(call test_program,tests/module/use-stdin,tests/module/programs/use_stdin.c)

$(B)/tests/module/cplusplus: tests/module/programs/cplusplus.cc $(wildcard include/*.h) \
			     $(call own_libraries,-lxpmem -lxrma)
	$(call show,CXX)
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=c++11 -Wall -Wextra -Wpedantic -Werror -Iinclude $(CXXFLAGS) $(LDFLAGS) \
		-o $@ $< -L$(B)/lib -lxpmem -lxrma $(rpath)
test-programs tests/module-programs: $(B)/tests/module/cplusplus
