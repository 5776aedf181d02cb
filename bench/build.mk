# SPDX-License-Identifier: MIT
$(call test_program,bench/demo,bench/demo.c,-lxrma)
