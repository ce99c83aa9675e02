"""usage: spark-submit spark_query.py FOLDER STATEMENT...

Runs Spark SQL statements, and writes the one column of the last as lines in the folder's parts.
"""

import sys

from pyspark.sql import SparkSession  # type: ignore[import]

spark = SparkSession.builder.getOrCreate()
results = [spark.sql(statement) for statement in sys.argv[2:]]
results[-1].write.text(sys.argv[1])
