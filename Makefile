PYTHON ?= python3
JOBS ?= $(shell nproc)

VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)

TOOLS := .venv/tools-installed
PACKAGE := .venv/package-installed
LIBRARIES := build/libraries/fetched
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DPython_EXECUTABLE=$(VENV)/bin/python \
	-DHEADRACE_LIBRARY_PREFIX=$(CURDIR)/build/libraries

.PHONY: build

# Compiles the module into python/headrace, which .venv imports in place.
build: build/release/build.ninja $(PACKAGE)
	cmake --build build/release -j $(JOBS) --target _core
	cmake --install build/release --prefix python > /dev/null

$(TOOLS): tools/requirements.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(PACKAGE): pyproject.toml | $(TOOLS)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps --editable . \
		--config-settings=wheel.cmake=false --config-settings=editable.mode=inplace
	touch $@

$(LIBRARIES): tools/native_libraries.txt | $(TOOLS)
	$(VENV)/bin/python tools/fetch_libraries.py $(@D)
	touch $@

build/release/build.ninja: | $(LIBRARIES)
	$(CONFIGURE) -B $(@D) -DHEADRACE_PYTHON=ON -DHEADRACE_TESTS=ON -DCMAKE_CXX_FLAGS=-g1
