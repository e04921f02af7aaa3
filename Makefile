# Every target sets up what it needs, in .venv and build/. It takes only a C++20 compiler and Python 3.10 or later.

PYTHON ?= python3
JOBS ?= $(shell nproc)
FRAMEWORK_TESTS ?= tests/frameworks
BENCH ?=
FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= job_records $$(ls $(dir $(SEEDS)))
SOAK_MINUTES ?= 20
SOAK_SEED ?= 0

BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export HEADRACE_FIXTURES := $(CURDIR)/build/fixtures

TOOLS := .venv/tools-installed
PACKAGE := .venv/package-installed
LIBRARIES := build/libraries/fetched
FIXTURES := build/fixtures/written
SEEDS := build/fixtures/seeds/.written
SERVERS := build/servers/fetched
FRAMEWORKS := build/frameworks/installed
BENCH_PEERS := build/bench-peers/installed
DEMO_DATA := build/demo

PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
CONFIGURE := $(BIN)/cmake -S . -G Ninja --log-level=WARNING -DPython_EXECUTABLE=$(BIN)/python \
	-DHEADRACE_LIBRARY_PREFIX=$(CURDIR)/build/libraries -DHEADRACE_TESTS=ON
COMPILE := $(BIN)/cmake --build
# Runs a GoogleTest program in one shard for each job.
IN_SHARDS := seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I % env GTEST_TOTAL_SHARDS=$(JOBS) GTEST_SHARD_INDEX=% GTEST_BRIEF=1
# What build/tidy would compile, nanobind and an empty file aside.
TIDY_UNITS := sed -n 's/^ *"file": "\(.*\)",\?$$/\1/p' build/tidy/compile_commands.json | grep -v -e /nanobind/ -e standard_headers
CPP_FILES = $(shell find src bindings examples tests/cpp -name '*.cc' -o -name '*.h')

.PHONY: build demo bench servers frameworks slurm test test-cpp test-asan test-tsan test-python test-slow test-frameworks fuzz soak lint lint-cpp lint-python format docs clean
.NOTPARALLEL:

# Compiles the module into python/headrace, which .venv imports in place.
build: build/release/build.ninja $(PACKAGE)
	$(COMPILE) build/release -j $(JOBS) --target _core
	$(BIN)/cmake --install build/release --component module --prefix python > /dev/null

demo: build
	$(BIN)/headrace datagen dlrm $(DEMO_DATA) --files 4 --rows-per-file 98304 --layout reference
	$(BIN)/headrace bench $(DEMO_DATA)

# See docs/benchmarks.md. BENCH takes its arguments, such as a pattern of cells.
bench: build servers frameworks $(BENCH_PEERS)
	PYTHONPATH=$(CURDIR)/build/frameworks:$(CURDIR)/build/bench-peers $(BIN)/python -m bench.matrix $(BENCH)

# MinIO, for tests and benchmarks of remote storage.
servers: $(SERVERS)

# For the tests on a real Slurm, which are skipped without it. It needs root and Debian.
slurm:
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge > /dev/null

frameworks: $(FRAMEWORKS)

test: test-cpp test-asan test-tsan test-python

test-cpp: build/release/build.ninja $(FIXTURES) $(SEEDS)
	$(COMPILE) build/release -j $(JOBS) --target headrace_tests
	$(IN_SHARDS) build/release/headrace_tests

test-asan: build/asan/build.ninja $(FIXTURES) $(SEEDS)
	$(COMPILE) build/asan -j $(JOBS) --target headrace_tests
	$(IN_SHARDS) UBSAN_OPTIONS=print_stacktrace=1 build/asan/headrace_tests

# The tests that go through every fixture start no thread.
test-tsan: build/tsan/build.ninja $(FIXTURES) $(SEEDS)
	$(COMPILE) build/tsan -j $(JOBS) --target headrace_tests
	$(IN_SHARDS) build/tsan/headrace_tests --gtest_filter='-Fixtures/*'

test-python: build servers
	$(BIN)/pytest --quiet --numprocesses $(JOBS) --dist loadfile

test-slow: build servers
	$(BIN)/pytest --quiet --timeout 900 -m slow

# See docs/reliability.md.
soak: build servers
	$(BIN)/python -m bench.soak --minutes $(SOAK_MINUTES) --seed $(SOAK_SEED)

# Apart from `test`, because it installs gigabytes.
test-frameworks: build servers frameworks
	PYTHONPATH=$(CURDIR)/build/frameworks:$(CURDIR)/tests/python $(BIN)/pytest --quiet --timeout 600 \
		--numprocesses $(JOBS) --dist loadfile $(FRAMEWORK_TESTS)

# It needs clang with its runtime libraries. The corpus grows from run to run, and a finding is left beside it.
fuzz: build/fuzz/build.ninja $(SEEDS)
	$(COMPILE) build/fuzz -j $(JOBS) --target headrace_fuzz
	$(PIP_INSTALL) atheris
	echo $(FUZZ_TARGETS) | xargs -n 1 -P $(JOBS) tools/fuzz $(FUZZ_SECONDS)

lint: lint-python lint-cpp

lint-python: $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

lint-cpp: build/tidy/build.ninja
	$(BIN)/python tools/check_layers.py src
	@$(BIN)/clang-format --dry-run -Werror $(CPP_FILES)
	$(COMPILE) build/tidy --target build.ninja
	@$(TIDY_UNITS) | xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p build/tidy

format: $(TOOLS)
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# The pages and the chart that follow from the code and from docs/benchmarks.md.
docs: build
	$(BIN)/python tools/write_reference.py
	$(BIN)/python -m bench.chart > docs/ratios.svg

clean:
	rm -rf build python/headrace/_core.*.so python/headrace/_libraries

$(TOOLS): tools/requirements.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) -r $<
	touch $@

$(PACKAGE): pyproject.toml | $(TOOLS)
	$(PIP_INSTALL) --no-build-isolation --no-deps --editable . \
		--config-settings=wheel.cmake=false --config-settings=editable.mode=inplace
	touch $@

$(LIBRARIES): tools/native_libraries.txt | $(TOOLS)
	$(BIN)/python tools/fetch_libraries.py $(@D)
	touch $@

$(SERVERS): tools/test_servers.txt | $(TOOLS)
	$(BIN)/python tools/fetch_libraries.py $(@D) $<
	touch $@

$(FRAMEWORKS): tools/frameworks-requirements.txt | $(TOOLS)
	$(PIP_INSTALL) --no-compile --no-warn-conflicts --upgrade --target $(@D) -r $<
	$(PIP_INSTALL) --no-compile --no-deps --upgrade --target $(@D) mosaicml-streaming==0.13.0
	touch $@

$(BENCH_PEERS): bench/matrix/requirements.txt | $(TOOLS)
	$(PIP_INSTALL) --no-deps --upgrade --target $(@D) -r $<
	touch $@

$(FIXTURES): $(addprefix tests/python/,write_cpp_fixtures.py random_files.py random_tables.py oracle.py mds_files.py) | $(TOOLS)
	$(BIN)/python $< $(@D)
	touch $@

$(SEEDS): tests/python/write_fuzz_seeds.py | build
	$(BIN)/python $< $(@D)
	touch $@

# -g1 gives profilers and sanitizers their line numbers.
build/release/build.ninja: OPTIONS := -DHEADRACE_PYTHON=ON -DCMAKE_CXX_FLAGS=-g1
build/asan/build.ninja: OPTIONS := -DHEADRACE_SANITIZE=address,undefined -DCMAKE_CXX_FLAGS_RELEASE='-Og -g1'
build/tsan/build.ninja: OPTIONS := -DHEADRACE_SANITIZE=thread -DCMAKE_CXX_FLAGS_RELEASE='-Og -g1'
build/fuzz/build.ninja: OPTIONS := -DHEADRACE_SANITIZE=fuzzer-no-link,address,undefined -DCMAKE_CXX_FLAGS_RELEASE='-O1 -g1' \
	-DCMAKE_CXX_COMPILER=$(FUZZ_CXX)
build/tidy/build.ninja: OPTIONS := -DHEADRACE_PYTHON=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
build/asan/build.ninja build/tsan/build.ninja build/fuzz/build.ninja build/tidy/build.ninja: OPTIONS += -DHEADRACE_UNITY=ON
build/%/build.ninja: | $(LIBRARIES)
	$(CONFIGURE) -B $(@D) $(OPTIONS)
