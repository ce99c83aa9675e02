"""usage: spark-submit parquet_peer.py QUERN FOLDER

Spark writes a table of many types, quern reads it and writes it again, and Spark reads that.
"""

import json
import subprocess
import sys

from pyspark.sql import SparkSession

TABLE = """SELECT id, id % 2 = 0 AS even, cast(id AS smallint) AS small, id / 8 AS eighth,
    if(id % 5 = 0, NULL, concat('é"', id)) AS text, cast(id / 4 AS decimal(20, 2)) AS amount,
    date_add(date '2024-02-28', cast(id AS int)) AS day, timestamp_seconds(id * 86401) AS moment,
    array(id, NULL) AS list, named_struct('x', id) AS point, map('k', id) AS lookup
FROM range(0, 1000, 1, 1)"""

quern, folder = sys.argv[1:]
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
table = spark.sql(TABLE)
table.write.parquet(f"{folder}/sparks")

job = [quern, "select", f"{folder}/sparks"]
rows = subprocess.check_output([*job, "--to=jsonl"]).splitlines()
second = json.loads(rows[1])
assert len(rows) == 1000 and second.pop("moment").startswith("1970-01-02"), second
plain = {"id": 1, "even": False, "small": 1, "eighth": 0.125, "text": 'é"1', "amount": 0.25}
nested = {"day": "2024-02-29", "list": [1, None], "point": {"x": 1}, "lookup": {"k": 1}}
assert second == plain | nested, second

subprocess.check_call([*job, "-o", f"{folder}/ours.parquet"])
ours = spark.read.parquet(f"{folder}/ours.parquet")
assert ours.dtypes == table.dtypes, ours.dtypes
assert ours.collect() == table.collect()
