"""Compare each class's recall in two CSV files with Polars alone.

Unlike the other peers, it joins the rows on id, and exits with 2 if their true labels differ.
"""

import sys

import polars as pl

MAX_RECALL_DROP = 0.05

baseline, candidate = (pl.scan_csv(path, infer_schema=False) for path in sys.argv[1:])
paired_rows = baseline.join(candidate, "id", how="full", validate="1:1", suffix="_candidate")
y_true = pl.col("truth")
baseline_recall = y_true.eq(pl.col("prediction")).mean()
candidate_recall = y_true.eq(pl.col("prediction_candidate")).mean()
class_results = paired_rows.group_by(y_true).agg(
    recall_drop=baseline_recall - candidate_recall,
    labels_match=y_true.eq_missing(pl.col("truth_candidate")).all(),
)
summary = class_results.select(pl.col("recall_drop").max(), pl.col("labels_match").all())
largest_drop, labels_match = summary.collect().row(0)
if not labels_match:
    sys.exit(2)
sys.exit(1 if largest_drop > MAX_RECALL_DROP else 0)
