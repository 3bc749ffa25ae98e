"""Confidence bounds and significance tests for metrics, in pure Python.

Start at `confidence_intervals` for the bounds, and at `significance` for the p-values, which
`multiple_testing` corrects. They rely on:

- `score_bound`: confidence bounds by inverting a score test.
- `sign_test`: the paired test.
- `design_effect`: the adjustment for groups, weights and examples with several labels.
- `distributions`: distribution functions and quantiles.

`seed_variance` extends the tests to several training runs per model. docs/reference/evidence.md
gives the simulated error rates of these methods.
"""
