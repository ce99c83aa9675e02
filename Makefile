# Shortcuts over CMake. docs/development.md describes each target.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 60
BENCH_DATA ?= build/bench-data
BENCH_FLAGS ?=

.PHONY: all demo test test-asan test-tsan test-cluster test-install test-minimal test-arm test-pip bench-python
.PHONY: package asan fuzz lint bench bench-cache bench-databases bench-parquet bench-pipeline bench-questions bench-scaling bench-shuffle bench-spark limits clean
# The targets share build folders and the package manager; each is parallel inside.
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

# Configuring every time finds libraries that were installed since, and naming no generator keeps
# the folder's own.
configure = cmake -S . -B $(1) --log-level=NOTICE --no-warn-unused-cli $(2) $(CMAKE_FLAGS)
compile = nice cmake --build $(1) --parallel $(JOBS)
check = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error
sanitized = -DQUERN_TESTS=ON -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g1'
asan_options = $(sanitized) -DQUERN_SANITIZE=address,undefined -DQUERN_FUZZ=ON
tsan_options = $(sanitized) -DQUERN_SANITIZE=thread

all:
	@$(call configure,build) || \
		{ echo "On Debian, 'scripts/install-packages build' installs what is needed." >&2; exit 1; }
	@$(call compile,build) --target quern_all

demo: packages-build all
	build/quern wordcount --lower --pattern '[a-z]+' --top 10 examples/data/mill.txt

package: packages-build+package all
	cd build && cpack

test: packages-build+test
	$(call configure,build,-DQUERN_TESTS=ON)
	$(call compile,build)
	$(call check,build)

asan: packages-build+test+sanitize
	CC=clang $(call configure,build/asan,$(asan_options))
	$(call compile,build/asan)

test-asan: asan
	$(call check,build/asan)

test-tsan: packages-build+test
	$(call configure,build/tsan,$(tsan_options))
	$(call compile,build/tsan)
	$(call check,build/tsan)

test-cluster: packages-build+test+cluster all
	tests/cluster/run

test-install: packages-build+test package
	tests/install/installed_test.sh

test-minimal: packages-build+test+sanitize
	JOBS=$(JOBS) tests/install/minimal $(CMAKE_FLAGS)

test-pip: packages-build+test+package
	scripts/with-conda-tools 'python=3.10 scikit-build-core cloudpickle' tests/install/pip_test.sh

test-arm: packages-build+test+arm
	tests/arm/run

fuzz: asan
	scripts/fuzz build/asan $(FUZZ_SECONDS)

lint: packages-build+test+lint
	$(call configure,build/lint,-DQUERN_TESTS=ON)
	scripts/lint

bench: packages-build+bench all
	scripts/with-conda-tools 'duckdb-cli polars' bench/compare --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-cache: packages-build+bench all
	bench/cache --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-databases: packages-build+test+bench all
	bench/databases --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-pipeline: packages-build+bench all
	scripts/with-conda-tools duckdb-cli bench/pipeline --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-spark: packages-build+bench+cluster all
	scripts/with-conda-tools pyspark bench/spark --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-parquet: packages-build+bench all
	scripts/with-conda-tools 'duckdb-cli polars' bench/questions --data $(BENCH_DATA) --parquet $(BENCH_FLAGS) q1 q2 q3 q4 q5 q10 j1
	scripts/with-parquet-tools bench/parquet_writing

bench-questions: packages-build+bench all
	scripts/with-conda-tools 'duckdb-cli polars' bench/questions --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-python: packages-build+bench+cluster all
	scripts/with-conda-tools pyspark bench/python --data $(BENCH_DATA) $(BENCH_FLAGS)

bench-shuffle: packages-build+test all
	$(call configure,build,-DQUERN_TESTS=ON)
	$(call compile,build) --target scale
	build/tests/scale -k 2 -t 49
	build/tests/scale -n 1746 -s 1 -m 2048 -k 200
	build/tests/scale -b 1e14 -n 200
	scripts/with-conda-tools minio-server python3 -B bench/shuffle-reads $(BENCH_FLAGS)

bench-scaling: packages-build+bench all
	bench/scaling --data $(BENCH_DATA) $(BENCH_FLAGS)

limits: packages-build+bench all
	bench/limits --data $(BENCH_DATA) $(BENCH_FLAGS)

clean:
	rm -rf build

# packages-A+B installs the groups A and B of scripts/packages.txt.
packages-%:
	@scripts/install-packages $(subst +, ,$*)
