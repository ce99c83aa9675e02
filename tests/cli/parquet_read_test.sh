#!/bin/bash
# usage: parquet_read_test.sh [PART_OF_A_CASE_NAME]
# The cases are in Python, since pyarrow, Polars and DuckDB write their files.
here=$(realpath "$(dirname "$0")")
export QUERN=${QUERN:-$here/../../build/quern} PYTHONPATH=$here/../python
exec "$here/../../scripts/with-parquet-tools" python3 -B -m unittest discover --verbose \
    --start-directory "$here/../parquet" --pattern read_cases.py ${1:+-k "$1"}
