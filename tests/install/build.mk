# SPDX-License-Identifier: MIT
$(call check_test,tests/install/tool,$(wildcard tests/install/*.c) $(SUPPORT_SOURCES),\
	-lxrma -ljansson)
