"""Writes rows as Parquet or Arrow IPC shards. Rows pass from `writer` through `series` to an encoder."""
