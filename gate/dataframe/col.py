"""The names of the frame columns that every stage of the pipeline shares.

The frame of one run has `ROW`, `POSITION` and a column for each role that its table has. A frame of
paired runs has the candidate's columns under these names, and the baseline's columns under the
names that `get_baseline_name` returns.
"""

ROW = "row"
"""The row number that error messages and reports show, by which a user finds the row in a file."""

POSITION = "position"
"""The zero-based index of the row, not counting blank and ignored rows."""

ID = "id"
"""The id of the example. Polars holds only its hash, unless the full text is requested."""

TRUTH = "truth"
"""The ground truth in the task's encoding: a label, or a set of labels or spans."""

PREDICTION = "prediction"
"""The model's prediction, in the same encoding as `TRUTH`."""

PARTIAL_LABEL = "given_label"
"""In an unlabelled test set, the ground truth of the rows that have one.

`TRUTH` then holds the baseline's prediction.
"""

SCORES = "scores"
"""A vector of the model's scores, in the order of the labels."""

COUNT = "count"
"""In a pre-counted table, the number of examples that the row stands for."""

GROUP = "group"
"""The group of the row. Groups, not rows, are then the independent sampling units."""

WEIGHT = "weight"
"""The sample weight of the row."""

IS_REMOVED = "is_removed"
"""In the baseline's test set, whether the row has been removed from the candidate's."""


def get_baseline_name(column: str) -> str:
    """Return the name of the baseline's `column` in a frame of paired runs."""
    return f"baseline_{column}"


def get_slice_name(index: int) -> str:
    """Return the frame column that holds the policy's slice column at `index`.

    The user's own name for the column is not used, because it could equal a name in this module.
    """
    return f"slice{index}"


BASELINE_PREDICTION = get_baseline_name(PREDICTION)
BASELINE_ROW = get_baseline_name(ROW)

JOINT_COLUMNS = TRUTH, BASELINE_PREDICTION, PREDICTION
"""The columns that determine which cell of the joint confusion counts a paired row falls in."""
