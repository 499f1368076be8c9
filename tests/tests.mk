JOBS ?= $(shell nproc)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/obj/%.o)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
PYTEST = TENSORPEEK_BUILD=$(BUILD) $(PYTHON) -B -m pytest -p no:cacheprovider

# The unit tests debug themselves, so they hold real tensors and the DWARF for them.
$(FIXTURES)/specimens.o: fixtures/specimens.cpp fixtures/specimens.h
	@mkdir -p $(@D)
	g++ -g -femit-class-debug-always $(TORCH_CXXFLAGS) -c $< -o $@

$(UNIT_OBJECTS): CPPFLAGS += -Ifixtures
$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(LIB_OBJECTS) $(FIXTURES)/specimens.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ALL_LIBS) -lc10 $(shell $(PKG_CONFIG) --libs check) -o $@

check: ## run the tests
	$(MAKE) -j$(JOBS) all fixtures $(BUILD)/unit-tests
	$(BUILD)/unit-tests
	$(PYTEST) -n $(JOBS)

check-sanitized: ## run the C tests under ASan and UBSan
	$(MAKE) -j$(JOBS) BUILD=$(BUILD)/sanitized FIXTURES=$(FIXTURES) \
		CFLAGS="-O1 -g -Werror $(SANITIZE)" $(BUILD)/sanitized/unit-tests
	$(BUILD)/sanitized/unit-tests

C_FILES = $(wildcard include/*.h src/*.[ch] src/*/*.[ch] tests/*/*.[ch] fixtures/*.cpp fixtures/*.h)

lint: $(BUILD)/config.h ## run clang-format, clang-tidy, ruff and mypy
	clang-format --dry-run -Werror $(C_FILES)
	$(MAKE) -j$(JOBS) $(addprefix tidy/,$(filter %.c %.cpp,$(C_FILES)))
	ruff format --check .
	ruff check .
	mypy

tidy/%.c:
	@clang-tidy --quiet $*.c -- $(ALL_CFLAGS) -Ifixtures 2>/dev/null

tidy/%.cpp:
	@clang-tidy --quiet $*.cpp -- $(TORCH_CXXFLAGS) $(shell $(PYTHON)-config --includes) \
		-I/usr/include/torch/csrc/api/include 2>/dev/null

matrix: all ## compare with repr() on every release, one environment at a time
	PYTEST="$(PYTEST)" tools/matrix $(RELEASES)

$(BUILD)/bare-copy: tests/bench/bare_copy.c
	$(CC) $(ALL_CFLAGS) $< -pthread -o $@

bench: all $(BUILD)/bare-copy $(addprefix $(FIXTURES)/,scenes-gcc-O0 companions-gcc-O0 crowd) ## measure speed, as ratios
	TENSORPEEK_BUILD=$(BUILD) PYTHONPATH=tests/gdb $(PYTHON) -B tests/bench/bench.py $(BENCHMARKS)

.PHONY: check check-sanitized lint matrix bench
