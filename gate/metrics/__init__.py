"""Classification metrics, and the counts from which they are computed.

Start at `definitions`, which has one formula for each metric. Then read:

- `counts`: the count tables to which every input is reduced.
- `markers`: the values in those tables that are not labels, such as the built-in abstention.
- `model_metrics` and `comparison`: the metrics of one model, and of a baseline and a candidate.
- `gradients`: the derivatives of the metrics, on which `gate.stats` builds its confidence bounds
  and significance tests.
- `score_metrics`: the metrics that need a model's scores and cannot be computed from counts.

Only `score_metrics`, `ranking` and `calibration` import NumPy.
"""
