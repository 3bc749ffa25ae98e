"""A three-row prediction table with ids, and a summary by which to compare its serializations."""

from typing import NamedTuple

import pandas as pd

import gate
from tests.helpers import format_csv
from tests.io.confusion_data import POLICY

TABLE = {"id": ["1", "2", "3"], "truth": ["cat", "cat", "dog"], "prediction": ["cat", "dog", "dog"]}
CSV_TEXT = format_csv(TABLE)
FRAME = pd.DataFrame(TABLE).astype({"id": int})
JSON_LINES = FRAME.to_json(orient="records", lines=True)


class TableSummary(NamedTuple):
    counts: dict
    fingerprint: dict | None
    """The hash of each class's ids, or None if the table has no ids."""


def summarize_table(data, policy=POLICY, **options):
    """Return the confusion counts and the id fingerprint that `gate.score` reads from `data`."""
    snapshot = gate.score(data, policy=policy, **options).to_dict()
    return TableSummary(snapshot["counts"], snapshot["fingerprint"])
