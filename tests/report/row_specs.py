"""Row specs for `make_prediction_tables` that the report tests share."""


def make_correct_rows(labels, support, *extra_values):
    """Return a row spec for each of `labels`: `support` rows that both models predict correctly.

    `extra_values` are the values of the extra columns, which start at index 4 of a row spec.
    """
    return [(label, label, label, support, *extra_values) for label in labels]
