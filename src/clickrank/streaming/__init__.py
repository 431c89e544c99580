"""Logs that do not fit in memory. A large log is a set of shards, each an ordinary `Log` of whole lists.

Stages touch it in three ways only: a map over shards, counts that add up, and a sample keyed on the hash of list ids.
Where the shards are and who runs the map is up to a `Shards`: this machine, or Spark.
"""
