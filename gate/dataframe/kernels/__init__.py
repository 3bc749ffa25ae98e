"""NumPy functions that run where the rows are: in this process, or on Spark executors.

A kernel takes `Arrays`, a dictionary of NumPy columns. There are two kinds:

- A row-wise kernel returns one output row for each input row. `operations.map_batches` runs it.
  These are in `decisions`.
- A query is a pair of functions for `Partition.map_reduce`. The first cuts each batch of rows down
  to what the second needs, and the second computes the result from all rows at once. Start at
  `score_queries`; the others are in `unit_sums`, `run_errors` and `slice_search`.

Spark receives a kernel pickled by value, with its annotations and every global that it refers to.
Such code must not refer to a lazy import, which cloudpickle cannot pickle. Nor should it refer to a
`type` alias, which is pickled by reference and so makes the executors import the gate.
"""
