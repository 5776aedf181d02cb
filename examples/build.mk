# SPDX-License-Identifier: MIT
$(call program,examples/hello,examples/hello.c,-lxrma)
