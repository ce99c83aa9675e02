#!/bin/bash
# usage: spark_test.sh [PART_OF_A_CASE_NAME]
# The cases are one Spark application, since each start of Spark takes seconds.
set -eu
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!SPARK@}" "${!PYSPARK@}" "${!HADOOP@}"

# Small inputs too are cut into three pieces, and their keys into three ranges.
"$here/../../scripts/with-conda-tools" pyspark \
    env SPARK_LOCAL_IP=127.0.0.1 HOME="$scratch" TMPDIR="$scratch" \
    spark-submit --master 'local[2]' \
    --driver-java-options "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir=$scratch" \
    --conf spark.ui.enabled=false --conf spark.log.level=OFF \
    --conf spark.sql.files.maxPartitionBytes=110000 \
    --conf spark.sql.adaptive.enabled=false --conf spark.sql.shuffle.partitions=3 \
    "$here/spark_cases.py" --verbose ${1:+-k "$1"}
