"""Spark as the place where a large log's shards lie and its jobs run. The jobs are those of `streaming`."""

from clickrank.errors import check_extra

check_extra("spark", "Spark", "pyspark", "pyarrow", "pandas")
