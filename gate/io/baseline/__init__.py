"""Read and write the two formats in which a baseline is stored.

A *stored table* has a row for each example, so its rows can be paired with the candidate's. Start
at `table`, which defines its column names. `table_writer` writes it.

A *snapshot* is a JSON document with only aggregate counts. `snapshot_file` parses it, and
`snapshot` maps its labels and slices to those of the current policy.
"""
