#!/bin/bash
# usage: spark_test.sh [PART_OF_A_CASE_NAME]
#        spark_test.sh --each-job [PART] (slow: every kind of job alone, with a killed executor)
# `--on spark` on a real Spark. It runs in namespaces of its own, so it reaches no network, and every
# process ends with it.
set -eu
here=$(realpath "$(dirname "$0")")
tools=$here/../../scripts/with-conda-tools

if [[ ! -v QUERN_TEST_IS_ISOLATED ]]; then
    # shellcheck disable=SC2016
    isolate=(bash -c 'exec $0 env QUERN_TEST_IS_ISOLATED=1 PATH="$PATH" "$@"' "$( ((EUID == 0)) || echo sudo -E)"
        unshare --net --pid --mount --uts --mount-proc --kill-child)
    exec "$tools" minio-server "$tools" pyspark "${isolate[@]}" timeout --foreground 1800 bash "$0" "$@"
fi

PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
hostname localhost
SPARK_HOME=$(env -u SPARK_HOME find_spark_home.py)
export SPARK_HOME PYTHONPATH=$here/s3
# A local cluster's executors keep their files there.
mkdir -p "$SPARK_HOME/work"
mount -t tmpfs tmpfs "$SPARK_HOME/work"

cd "$here/spark"
[[ ${1-} != --each-job ]] || exec /usr/bin/python3 -B -m unittest --verbose each_job ${2:+-k "$2"}
exec /usr/bin/python3 -B -m unittest --verbose cases ${1:+-k "$1"}
