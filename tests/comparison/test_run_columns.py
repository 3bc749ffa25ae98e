"""The runs of one model must have the same columns."""

from tests.helpers import drop_columns, format_csv, make_policy


def test_runs_that_differ_beyond_displayed_columns_are_rejected(write_file, run_gate):
    slice_columns = [f"a{index:02}" for index in range(12)]
    table = {"id": [1, 2, 3, 4], "truth": list("abab"), "prediction": list("abab")}
    table |= dict.fromkeys(slice_columns, ("x", "x", "y", "y"))
    paths = [
        write_file("first.csv", format_csv(table)),
        write_file("second.csv", format_csv(drop_columns(table, "id"))),
    ]
    write_file("gate.yaml", make_policy(slices={"columns": slice_columns}))
    message = run_gate("check -b first.csv -c", *paths).stderr
    assert "the runs differ in their form or their columns" in message
    assert "first.csv has 'id', 'a00'" in message
