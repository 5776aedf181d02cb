# SPDX-License-Identifier: MIT
$(call library,xrma,$(wildcard lib/*.c),,,0,lib/libxrma.map)
