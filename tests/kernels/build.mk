# SPDX-License-Identifier: MIT
.PHONY: test-kernels
test-kernels:
	@tests/kernels/run $(KERNELS)
