# The tests on aarch64, under qemu-user.
# They need Debian's qemu-user, g++-aarch64-linux-gnu and gdb-multiarch, and are not part of CI.
ARM_BUILD := $(BUILD)/aarch64
ARM_ROOT = $(shell tools/make-aarch64-root --path)
ARM_LIBS = $(ARM_ROOT)/usr/lib/aarch64-linux-gnu
QEMU = qemu-aarch64 -L $(ARM_ROOT)
ARM_PKG_CONFIG = env PKG_CONFIG_SYSROOT_DIR=$(ARM_ROOT) PKG_CONFIG_LIBDIR=$(ARM_LIBS)/pkgconfig pkg-config

aarch64-root:
	@tools/make-aarch64-root >/dev/null

# PyTorch's headers are the same for both processors, so the system's serve.
$(ARM_BUILD)/fixtures/specimens.o: fixtures/specimens.cpp fixtures/specimens.h
	@mkdir -p $(@D)
	aarch64-linux-gnu-g++ -g -femit-class-debug-always $(TORCH_CXXFLAGS) -c $< -o $@

aarch64: aarch64-root $(ARM_BUILD)/fixtures/specimens.o ## cross-build into build/aarch64/
	$(MAKE) BUILD=$(ARM_BUILD) CC="aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)" EMULATOR="$(QEMU)" \
		PKG_CONFIG="$(ARM_PKG_CONFIG)" LDFLAGS=-Wl,-rpath-link,$(ARM_LIBS) all $(ARM_BUILD)/unit-tests

check-aarch64: all aarch64 ## run the unit tests under qemu, and debug PyTorch for aarch64 there
	$(QEMU) $(ARM_BUILD)/unit-tests
	tools/make-aarch64-env >/dev/null
	PYTHONPATH=tests/gdb $(PYTEST) tests/aarch64

.PHONY: aarch64-root aarch64 check-aarch64
