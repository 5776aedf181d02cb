# SPDX-License-Identifier: MIT
$(call program,bin/xrma,$(wildcard tools/*.c tools/*/*.c),-lxrma -ldl,-Itools)
