# SPDX-License-Identifier: MIT
tests/speed-programs: $(addprefix $(B)/bench/,demo report touch patterns)
