# SPDX-License-Identifier: MIT
# Builds user space into build/. The module is built by `make -C KDIR M=$PWD modules`.
# docs/testing.md describes the targets, and what a directory's build.mk can use.

VERSION := $(shell cat VERSION)
B ?= build

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	    $(if $(WERROR),-Werror)
XRMA_CPPFLAGS := -Iinclude -D_GNU_SOURCE -DXRMA_VERSION='"$(VERSION)"'
XRMA_CFLAGS := -std=gnu11 -fPIC -pthread $(WARNINGS)
Q := $(if $(V),,@)
show = $(if $(V),,@echo '  $(1)	$@')

.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: all test-programs bench-programs quick-programs test check demo bench figures lint format clean

all:

# Each macro takes NAME, SOURCES, and optionally LIBS and FLAGS (for the compiler). A library of
# this project's in LIBS, such as -lxrma, is built first. Every NAME has objects of its own.
objects = $(patsubst %.c,$(B)/obj/$(1)/%.o,$(2))
own_libraries = $(patsubst -l%,$(B)/lib/lib%.so,$(filter -lxrma% -lxpmem,$(1)))
link = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.o,$^) -L$(B)/lib \
       -Wl,-rpath-link,$(B)/lib
comma := ,
# Programs find the libraries from where they lie, so the tree can move. Packages set NO_RPATH.
rpath = $(if $(NO_RPATH),,\
	-Wl$(comma)-rpath$(comma)'$$ORIGIN/$(shell realpath -m --relative-to=$(@D) $(B)/lib)')

# link_rule OUTPUT, NAME, SOURCES, LIBS, FLAGS, LINK FLAGS
define link_rule
$(B)/obj/$(2)/%.o: %.c VERSION
	$$(call show,CC)
	@mkdir -p $$(@D)
	$$(Q)$$(CC) $$(XRMA_CPPFLAGS) $$(CPPFLAGS) $$(XRMA_CFLAGS) $$(CFLAGS) $(5) -MMD -MP -c -o $$@ $$<
$(1): $(call objects,$(2),$(3)) $(call own_libraries,$(4))
	$$(call show,LD)
	@mkdir -p $$(@D)
	$$(Q)$$(link) $(filter -fsanitize%,$(5)) $(6) $(4)
-include $(patsubst %.o,%.d,$(call objects,$(2),$(3)))
endef

shared = -shared -Wl,-z,defs -Wl,-soname,$(1) $(if $(NO_RPATH),,-Wl$(comma)-rpath$(comma)'$$$$ORIGIN') \
	 $(if $(2),-Wl$(comma)--version-script=$(2))

define library_rules
$(call link_rule,$(B)/lib/lib$(1).so.$(5).$(minor),lib$(1),$(2),$(3),$(4),\
	$(call shared,lib$(1).so.$(5),$(6)))
$(B)/lib/lib$(1).so.$(5).$(minor): $(6)
$(B)/lib/lib$(1).so: $(B)/lib/lib$(1).so.$(5).$(minor)
	$$(Q)ln -sf $$(<F) $$@.$(5)
	$$(Q)ln -sf $$(@F).$(5) $$@
all: $(B)/lib/lib$(1).so
endef
minor := $(word 2,$(subst ., ,$(VERSION))).$(word 3,$(subst ., ,$(VERSION)))

define plugin_rules
$(call link_rule,$(B)/lib/lib$(1).so,lib$(1),$(2),$(3),$(4),$(call shared,lib$(1).so,$(5)))
$(B)/lib/lib$(1).so: $(5)
all: $(B)/lib/lib$(1).so
endef

define program_rules
$(call link_rule,$(B)/$(1),$(1),$(2),$(3),$(4),$$(rpath))
$(5): $(B)/$(1)
endef

# library NAME, SOURCES, LIBS, FLAGS, SONAME'S NUMBER, VERSION SCRIPT
library = $(eval $(call library_rules,$(strip $(1)),$(2),$(3),$(4),$(strip $(5)),$(strip $(6))))
# plugin NAME, SOURCES, LIBS, FLAGS, VERSION SCRIPT: a library for dlopen(), with no number
plugin = $(eval $(call plugin_rules,$(strip $(1)),$(2),$(3),$(4),$(strip $(5))))
# A program's NAME is its path under build/. Only `program` is built by plain `make`.
program = $(eval $(call program_rules,$(strip $(1)),$(2),$(3),$(4),all))
test_program = $(eval $(call program_rules,$(strip $(1)),$(2),$(3),$(4),\
	test-programs $(patsubst %/,%,$(dir $(strip $(1))))-programs))
check_test = $(call test_program,$(1),$(2),$(3) $$(CHECK_LIBS),$(4) -Itests)
CHECK_LIBS = $(shell $(PKG_CONFIG) --libs check)

# Parents come first, and tests/support before the suites that use it.
include $(wildcard lib/build.mk lib/*/build.mk lib/*/*/build.mk tests/support/build.mk)
include $(filter-out lib/% tests/support/%,$(wildcard */build.mk tests/*/build.mk))

test-programs bench-programs: all

# A suite may have no programs of its own.
tests/%-programs: all
	@:

# What the suites' `quick` scripts run
quick-programs: tests/module-programs $(B)/tests/library/library $(B)/bench/report

test:
	@scripts/test $(SUITE)

check:
	@scripts/test --quick $(SUITE)

demo:
	@scripts/demo

bench:
	@bench/run

figures:
	@bench/figures $(FROM)

# make has a LINT of its own.
lint:
	@scripts/lint $(if $(filter default,$(origin LINT)),,$(LINT))

format:
	@scripts/lint --fix format

clean:
	rm -rf $(B)
