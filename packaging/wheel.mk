# The manylinux wheel.
WHEEL_POLICY := manylinux_2_28_$(shell uname -m)
WHEEL ?= dist/tensorpeek-$(VERSION)-py3-none-$(WHEEL_POLICY).whl
PLAIN_WHEEL := $(BUILD)/wheel/tensorpeek-$(VERSION)-py3-none-linux_$(shell uname -m).whl
WHEEL_SOURCES := Makefile setup.py pyproject.toml MANIFEST.in README.md docs/tensorpeek.1 \
	$(shell find include layouts printers python/tensorpeek src -type f ! -name '*.pyc')

wheel: $(WHEEL) ## build a manylinux wheel into dist/; needs micromamba

$(PLAIN_WHEEL): $(WHEEL_SOURCES) packaging/compile-wheel tools/make-env tools/releases.sh
	packaging/compile-wheel "$$(tools/make-env manylinux)" $(@D)

$(WHEEL): $(PLAIN_WHEEL) packaging/bundle.py
	"$$(tools/make-env manylinux)/bin/python" packaging/bundle.py $(WHEEL_POLICY) $< $(@D)

check-wheel: $(WHEEL) ## install that wheel as an ordinary user, and try it on PyPI's PyTorch
	tools/make-env recent-wheel && tools/make-env newest-gdb && tools/make-env cuda-gdb
	TENSORPEEK_WHEEL=$(WHEEL) PYTHONPATH=tests/gdb $(PYTEST) tests/wheel

.PHONY: wheel check-wheel
