# shellcheck shell=bash
# usage: . built_job.sh NAME
# Builds jobs/NAME.c as $BUILT_JOB, once for all the cases of a test file.
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

BUILT_JOB=$(mktemp --suffix=.so) || exit
trap 'rm -f "$BUILT_JOB"' EXIT
cc -O1 -shared -fPIC -I "$QUERN_SOURCE_DIR/include" -o "$BUILT_JOB" "$QUERN_SOURCE_DIR/tests/cli/jobs/$1.c" || exit
