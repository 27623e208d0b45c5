"""Read, check and write gaze tables.

`logs.read_logs` reads users' gaze logs in three steps. `formats.read_cells` turns a file of any
format into a table of cells, `from_tracker` adds our columns to the exports that `trackers` lists,
and `cells` checks the values. `lost` then empties the placeholders for lost samples.
`formats.write_table` writes any format.

Stages import `parquet` or `delimited` alone, so that an edit to another format reruns none.
"""
