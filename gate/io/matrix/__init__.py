"""Read confusion matrices in the layouts that people and tools write them in.

Start at `model`: every reader returns its `RawMatrix`, whose `resolve_counts` method matches the
row and column names with the policy's labels.

The readers are `grid` (rows of text cells), `vendors` (JSON documents), `printed` (the printed
form of an array) and `binary_counts` (TP, FP, FN and TN). They share `axes`, which infers the axis
that holds the true labels, and `margins`, which recognises totals and summary statistics.
"""
