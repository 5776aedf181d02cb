# SPDX-License-Identifier: MIT
# For a check_test's SOURCES, with -lxrma in its LIBS. Include "support/support.h".
SUPPORT_SOURCES := $(wildcard tests/support/*.c) tools/counters.c
