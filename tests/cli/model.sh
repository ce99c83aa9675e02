# shellcheck shell=bash
. "$(dirname "${BASH_SOURCE[0]}")/built_job.sh" model

# job NAME ARGUMENT...: runs one of the jobs in jobs/model.c.
job() {
    quern run "$BUILT_JOB" --set "job=$1" "${@:2}"
}
