"""The prediction tables and policies that the tests of test-set comparison share.

The tables have 10 examples of each class. From the baseline to the candidate, the recall of class a
falls from 1.0 to 0.8, which violates `POLICY`, and the recall of class b rises from 0.9 to 1.0.
"""

import gate
from tests.helpers import drop_columns, make_policy, make_prediction_tables

BASELINE, CANDIDATE = make_prediction_tables(
    ("a", "a", "b", 2), ("a", "a", "a", 8), ("b", "a", "b", 1), ("b", "b", "b", 9)
)
ROW_INDICES = range(20)
POLICY = make_policy(each_class={"recall": {"max_drop": 0.1}})
MAY_GROW_POLICY = POLICY | {"test_set": "may_grow"}


def run_check(baseline, candidate, *, policy=POLICY, **options):
    """Return the JSON report of `gate.check`, without "inputs", which describes the sources."""
    return drop_columns(gate.check(policy, baseline, candidate, **options).to_dict(), "inputs")


def append_rows(table, truth, prediction, row_count):
    """Return `table` with `row_count` more rows that have new ids, `truth` and `prediction`."""
    added_rows = {
        "id": [f"new{index}" for index in range(row_count)],
        "truth": [truth] * row_count,
        "prediction": [prediction] * row_count,
    }
    return {name: column + added_rows[name] for name, column in table.items()}
