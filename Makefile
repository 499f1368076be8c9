# `make help` lists the targets. Settings can go on the command line, or in config.mak, which
# ./configure writes (`make configure` makes that script; neither is required).
CONFIG ?= config.mak
-include $(CONFIG)

VERSION := 0.1.0
SONAME := libtensorpeek.so.0

prefix ?= /usr/local
bindir ?= $(prefix)/bin
libdir ?= $(prefix)/lib
includedir ?= $(prefix)/include
datadir ?= $(prefix)/share
mandir ?= $(datadir)/man
BUILD ?= build

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
# Expanded late, so that `make deps demo` can install them first.
DEP_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags libdw libelf zlib jansson minizip)
DEP_LIBS ?= $(shell $(PKG_CONFIG) --libs libdw libelf zlib jansson minizip)
ZYDIS_LIBS ?= -lZydis
# In a cross build, this runs what $(CC) makes.
EMULATOR ?=

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla
# On aarch64, char would be unsigned.
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -fsigned-char -Iinclude -Isrc -I$(BUILD) -fPIC $(WARNINGS) \
	$(DEP_CFLAGS) $(CPPFLAGS) $(CFLAGS)
# libstdc++, which gdb has loaded anyway, lends its demangler.
ALL_LIBS = $(DEP_LIBS) -l:libstdc++.so.6 -lm -ldl -pthread $(LIBS)

SOURCES := $(sort $(shell find src -name '*.c'))
# Only the program writes debug info, so that gdb never loads a disassembler.
CLI_SOURCES := $(filter src/cli/% src/debuginfo/% src/frameworks/torch/operators/%,$(SOURCES))
LIB_SOURCES := $(filter-out $(CLI_SOURCES),$(SOURCES))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
PRINTERS := $(wildcard printers/*.py printers/tensorpeek_gdb/*.py)
LAYOUTS := $(wildcard layouts/*.layout)

# The build tree has the shape of an installation, whose parts find each other by relative paths.
pkgdatadir := $(datadir)/tensorpeek
relative = $(shell realpath -sm --relative-to="$(1)" "$(2)")
DATA_FROM_BIN := $(call relative,$(bindir),$(pkgdatadir))
DATA_FROM_LIB := $(call relative,$(libdir),$(pkgdatadir))
LIB_FROM_DATA := $(call relative,$(pkgdatadir),$(libdir))
BIN_FROM_DATA := $(call relative,$(pkgdatadir),$(bindir))
staged = $(BUILD)/$(call relative,$(prefix),$(1))
STAGED_DATA := $(call staged,$(pkgdatadir))
PROGRAM := $(call staged,$(bindir))/tensorpeek
LIBRARY := $(call staged,$(libdir))/$(SONAME)
MANUAL := $(call staged,$(mandir))/man1/tensorpeek.1
DATA_FILES := $(PRINTERS:printers/%=%) $(addprefix tensorpeek_gdb/,installed.py handles.o) $(LAYOUTS)

all: $(PROGRAM) $(LIBRARY) $(MANUAL) $(DATA_FILES:%=$(STAGED_DATA)/%) ## build into build/

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 12

# Rewrites the target only if its text would change.
update = mkdir -p $(@D) && cat >$@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }

$(BUILD)/config.h: FORCE
	@printf '#define TPK_%s "%s"\n' VERSION $(VERSION) DATA_FROM_BIN "$(DATA_FROM_BIN)" \
		DATA_FROM_LIB "$(DATA_FROM_LIB)" | { $(update); }

$(BUILD)/tables: $(BUILD)/obj/printers/tables.o $(LIB_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ALL_LIBS) -o $@

$(STAGED_DATA)/tensorpeek_gdb/installed.py: $(BUILD)/tables FORCE
	@tables=$$($(EMULATOR) $<) && { printf '%s = "%s"\n' LIBRARY "$(LIB_FROM_DATA)/$(SONAME)" \
		PROGRAM "$(BIN_FROM_DATA)/tensorpeek"; printf '%s\n' "$$tables"; } | { $(update); }

$(BUILD)/obj/%.o: %.c $(BUILD)/config.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/src/report/page.o: src/report/page.css src/report/page.js

$(LIBRARY): $(LIB_OBJECTS) src/libtensorpeek.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),--version-script,src/libtensorpeek.map \
		$(LIB_OBJECTS) $(ALL_LIBS) -o $@
	@ln -sf $(SONAME) $(@D)/libtensorpeek.so

$(PROGRAM): $(CLI_OBJECTS) $(LIB_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ZYDIS_LIBS) $(ALL_LIBS) -o $@

$(STAGED_DATA)/%.py: printers/%.py
	@install -D -m 644 $< $@

$(STAGED_DATA)/tensorpeek_gdb/handles.o: printers/handles.S
	@mkdir -p $(@D)
	$(CC) -c $< -o $@

$(STAGED_DATA)/layouts/%: layouts/%
	@install -D -m 644 $< $@

$(MANUAL): docs/tensorpeek.1
	@install -D -m 644 $< $@

install: all ## install under prefix; DESTDIR is honoured
	install -D -m 755 $(PROGRAM) "$(DESTDIR)$(bindir)/tensorpeek"
	install -D -m 755 $(LIBRARY) "$(DESTDIR)$(libdir)/libtensorpeek.so.$(VERSION)"
	ln -sf libtensorpeek.so.$(VERSION) "$(DESTDIR)$(libdir)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(libdir)/libtensorpeek.so"
	install -D -m 644 include/tensorpeek.h "$(DESTDIR)$(includedir)/tensorpeek.h"
	install -D -m 644 $(MANUAL) "$(DESTDIR)$(mandir)/man1/tensorpeek.1"
	sed -e 's|@prefix@|$(prefix)|; s|@libdir@|$(libdir)|; s|@includedir@|$(includedir)|' \
		-e 's|@version@|$(VERSION)|' tensorpeek.pc.in >$(BUILD)/tensorpeek.pc
	install -D -m 644 $(BUILD)/tensorpeek.pc "$(DESTDIR)$(libdir)/pkgconfig/tensorpeek.pc"
	@for file in $(DATA_FILES); do \
		install -D -m 644 $(STAGED_DATA)/$$file "$(DESTDIR)$(pkgdatadir)/$$file" || exit; done
	@# gdb cannot save bytecode where its user may not write, and would compile at every start.
	-@gdb -nx -batch -ex 'python import compileall' -ex \
		'python compileall.compile_dir("$(DESTDIR)$(pkgdatadir)/tensorpeek_gdb", \
		ddir="$(pkgdatadir)/tensorpeek_gdb", quiet=1)' 2>/dev/null

uninstall: ## remove what install put there
	rm -f "$(DESTDIR)$(bindir)/tensorpeek" "$(DESTDIR)$(includedir)/tensorpeek.h" \
		"$(DESTDIR)$(libdir)/libtensorpeek.so" "$(DESTDIR)$(libdir)/$(SONAME)" \
		"$(DESTDIR)$(libdir)/libtensorpeek.so.$(VERSION)" \
		"$(DESTDIR)$(libdir)/pkgconfig/tensorpeek.pc" "$(DESTDIR)$(mandir)/man1/tensorpeek.1"
	@for file in $(DATA_FILES); do rm -f "$(DESTDIR)$(pkgdatadir)/$$file"; done
	rm -rf "$(DESTDIR)$(pkgdatadir)/tensorpeek_gdb/__pycache__"
	-rmdir "$(DESTDIR)$(pkgdatadir)/tensorpeek_gdb" "$(DESTDIR)$(pkgdatadir)/layouts" \
		"$(DESTDIR)$(pkgdatadir)"

configure: configure.ac
	autoconf

dist: configure ## pack the last commit as a tarball
	git archive --prefix=tensorpeek-$(VERSION)/ --add-file=configure \
		-o tensorpeek-$(VERSION).tar.gz HEAD

# Beside only these goals, as in `make deps demo`, deps leaves out what only the tests need.
BUILD_GOALS := all demo install clean
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
deps: ## install what the other goals need, or everything if there are none
	tools/install-deps $(if $(OTHER_GOALS),$(if $(filter-out $(BUILD_GOALS),$(OTHER_GOALS)),,--no-tests))

layouts: $(PROGRAM) ## regenerate the shipped layouts from PyPI's wheels
	tools/make-layouts $(PROGRAM) $(RELEASES)

clean: ## remove build/
	rm -rf $(BUILD)

ifneq ($(filter deps clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

include fixtures/fixtures.mk tests/tests.mk tests/aarch64.mk packaging/wheel.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

.PHONY: all help install uninstall dist deps layouts clean FORCE
.DELETE_ON_ERROR:
