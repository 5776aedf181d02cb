# SPDX-License-Identifier: MIT
# Installing and packaging. docs/admin.md describes the variables.

.PHONY: install uninstall dist deb rpm

# The scripts have the defaults. They get the variables from make's command line or environment.
install: all
	@BUILD='$(B)' packaging/install install

uninstall:
	@BUILD='$(B)' packaging/install uninstall

dist deb rpm:
	@BUILD='$(B)' packaging/package $@

# The provider is installed one directory below libxrma.
ifndef NO_RPATH
$(B)/lib/libxrma-fi.so: private override LDFLAGS += -Wl,-rpath,'$$ORIGIN/..'
endif
