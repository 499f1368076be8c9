JOBS ?= $(shell nproc)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/obj/%.o)
SANITIZE := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
PYTEST = TENSORPEEK_BUILD=$(BUILD) $(PYTHON) -B -m pytest -p no:cacheprovider

# The unit tests debug themselves, so they hold real tensors and the DWARF for them.
$(FIXTURES)/specimens.o: fixtures/specimens.cpp fixtures/specimens.h
	@mkdir -p $(@D)
	g++ -g -femit-class-debug-always $(TORCH_CXXFLAGS) -c $< -o $@

# The unit tests look for this beside themselves. It is read, and never run.
$(BUILD)/followed.so: fixtures/followed.S
	@mkdir -p $(@D)
	gcc -shared -nostdlib -Wl,-z,noseparate-code $< -o $@

DEBUGINFO_OBJECTS := $(filter-out $(BUILD)/obj/src/cli/%,$(CLI_OBJECTS))

$(UNIT_OBJECTS): CPPFLAGS += -Ifixtures
$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(DEBUGINFO_OBJECTS) $(LIB_OBJECTS) $(FIXTURES)/specimens.o \
		| $(BUILD)/followed.so
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ZYDIS_LIBS) $(ALL_LIBS) -lc10 \
		$(shell $(PKG_CONFIG) --libs check) -o $@

check: ## run the tests
	$(MAKE) -j$(JOBS) all fixtures $(BUILD)/unit-tests
	$(BUILD)/unit-tests
	$(PYTEST) -n $(JOBS) -m "not slow"

check-slow: ## run every gdb test, the long ones too, with gdb's threads and library symbols
	$(MAKE) -j$(JOBS) all fixtures
	TENSORPEEK_GDB_DEFAULTS=1 $(PYTEST) -n $(JOBS)

FUZZERS := $(patsubst tests/fuzz/%.c,bin/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_OBJECTS = $(LIB_OBJECTS) $(BUILD)/obj/tests/fuzz/image.o \
	$(addprefix $(BUILD)/obj/src/cli/,debuggee.o freeze.o installed.o process.o)
ALLOCATORS := malloc calloc realloc aligned_alloc vasprintf

$(BUILD)/bin/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(ALL_LIBS) -o $@

$(BUILD)/bin/fuzz_library: $(DEBUGINFO_OBJECTS) | $(BUILD)/followed.so
$(BUILD)/bin/fuzz_library: LIBS += $(ZYDIS_LIBS)

$(BUILD)/bin/faults: $(BUILD)/obj/tests/fuzz/faults.o $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ALLOCATORS:%=-Wl,--wrap=%) $^ $(ALL_LIBS) -o $@

sanitized-programs: $(addprefix $(BUILD)/,unit-tests bin/faults $(FUZZERS)) $(LAYOUTS:%=$(STAGED_DATA)/%)

sanitized:
	$(MAKE) -j$(JOBS) all $(addprefix $(FIXTURES)/,companions-gcc-O0 model-gcc-O0)
	$(MAKE) -j$(JOBS) BUILD=$(BUILD)/sanitized FIXTURES=$(FIXTURES) CC=clang \
		CFLAGS="-O1 -g -Werror $(SANITIZE)" sanitized-programs

check-sanitized: sanitized ## run the C tests, a sample of faults and quick fuzzing under ASan and UBSan
	$(BUILD)/sanitized/unit-tests
	PYTHONPATH=tests/gdb $(PYTEST) -n $(JOBS) tests/fuzz

FUZZ_SECONDS ?= 600
fuzz: sanitized ## fail every read and allocation, and fuzz each parser for ten minutes
	FUZZ_SECONDS=$(FUZZ_SECONDS) PYTHONPATH=tests/gdb $(PYTEST) -n $(JOBS) -rP tests/fuzz

CUDA_PYTHON ?= python3
CUDA_GDB ?= cuda-gdb
CUDA_DEVICE ?= cuda
# This builds nothing, because a machine with a GPU may have no compiler and no network.
check-cuda: ## try the wheel in dist/ under cuda-gdb, on a GPU; CUDA_PYTHON has PyTorch
	PYTHONPATH=tests/gdb$${PYTHONPATH:+:$$PYTHONPATH} "$(CUDA_PYTHON)" -B tests/cuda/check.py \
		"$(WHEEL)" "$(CUDA_GDB)" $(CUDA_DEVICE)

# tests/released/ stays as it was released.
C_FILES = $(shell find src -name '*.[ch]') $(wildcard include/*.h printers/*.c examples/*.c \
	$(patsubst %,tests/%/*.[ch],bench fuzz unit) fixtures/*.c* fixtures/*.h)

lint: $(BUILD)/config.h ## run clang-format, clang-tidy, ruff and mypy
	clang-format --dry-run -Werror $(C_FILES)
	$(MAKE) -j$(JOBS) $(addprefix tidy/,$(filter %.c %.cpp,$(C_FILES)))
	ruff format --check .
	ruff check .
	mypy

tidy/%.c:
	@clang-tidy --quiet $*.c -- $(ALL_CFLAGS) -Ifixtures 2>/dev/null

tidy/fixtures/%.c:
	@clang-tidy --quiet fixtures/$*.c -- $(shell $(PYTHON)-config --includes) -I/usr/include/dlpack 2>/dev/null

tidy/%.cpp:
	@clang-tidy --quiet $*.cpp -- $(TORCH_CXXFLAGS) $(shell $(PYTHON)-config --includes) \
		$(MATRIX_INCLUDES) $(XLA_HEADERS:%=-isystem %) \
		-I/usr/include/torch/csrc/api/include 2>/dev/null

matrix: all $(if $(RELEASES),,check-slow) ## compare with repr() on every release, one environment at a time
	PYTEST="$(PYTEST)" tools/matrix $(RELEASES)

$(BUILD)/bare-copy: tests/bench/bare_copy.c
	$(CC) $(ALL_CFLAGS) $< -pthread -o $@

bench: all $(BUILD)/bare-copy $(addprefix $(FIXTURES)/,scenes-gcc-O0 companions-gcc-O0 crowd) ## measure speed, as ratios
	TENSORPEEK_BUILD=$(BUILD) PYTHONPATH=tests/gdb $(PYTHON) -B tests/bench/bench.py $(BENCHMARKS)

.SECONDARY: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/fuzz/*.c))
.PHONY: sanitized sanitized-programs fuzz check-cuda check check-slow check-sanitized lint matrix bench
