#!/bin/bash
# usage: s3_test.sh [PART_OF_A_CASE_NAME]
# The cases are in Python, since many of them stand between quern and the server.
here=$(dirname "$0")
exec "$here/../../scripts/with-conda-tools" minio-server python3 -B -m unittest discover --verbose \
    --start-directory "$here/s3" --pattern '*_cases.py' ${1:+-k "$1"}
