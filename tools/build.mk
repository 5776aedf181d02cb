# SPDX-License-Identifier: MIT
$(call program,bin/xrma,$(wildcard tools/*.c),-lxrma -ldl)
