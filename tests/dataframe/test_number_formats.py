"""Every numeric column has one number format, which is inferred from all of its cells."""

import json
import math

import pytest

import gate
from gate.dataframe import operations
from gate.dataframe.number_columns import guess_number_format, select_with_numbers
from gate.dataframe.number_formats import infer_number_format
from gate.io.formats.arrays import build_table_from_columns
from gate.io.groups_and_weights import parse_weights
from tests.helpers import capture_error_message, get_single_check, make_policy

LEADING_INTEGERS = ["1"] * 300
"""More rows than a table's head has, none of which indicates a format."""

VALID_COLUMNS = [
    {"1.5": 1.5, "1.500": 1.5},
    {"1,5": 1.5, "1,500": 1.5},
    {"0,125": 0.125, " 1,000 ": 1},
    {"1,5E-05": 1.5e-5, "2": 2},
    {"1,234.5": 1234.5, "1,500": 1500, "0.5": 0.5},
    {"1,234,567": 1234567, "1,500": 1500},
    {"1.234,5": 1234.5, "1.500": 1500, "1,500": 1.5},
    {"1\u202f234,567": 1234.567, "1,500": 1.5},
    {"1'234": 1234, "0.5": 0.5},
]
INVALID_COLUMNS = [
    (["0.5", "0,5"], "mix decimal points and decimal commas, as in '0.5' and '0,5'"),
    (["1,234.5", "1.234,5"], "mix decimal points and decimal commas"),
    (["1,500", "2"], "the ',' in '1,500' could be a decimal mark or a thousands separator"),
    (["1,500", "0.5"], "the ',' in '1,500' could be"),
    (["1,5", "1.500"], "the '.' in '1.500' could be"),
]


def build_table(cells):
    return build_table_from_columns("table", ["x"], [cells])


def read_as_values(cells):
    number_format = infer_number_format(cells, "the values", "table")
    return [float(number_format.parse(cell)) for cell in cells]


def read_as_scores(cells):
    frame = build_table(cells).read_columns({}, hash_ids=False, vector_columns={"scores": [0]})
    return [score for ((score,),) in operations.collect_rows(frame.select("scores"))]


def read_as_weights(cells):
    table = build_table(cells)
    frame = table.read_columns({"weight": 0}, hash_ids=False)
    frame = parse_weights("table", frame, guess_number_format(table, 0))
    return [weight for (weight,) in operations.collect_rows(frame.select("weight"))]


def read_as_features(cells):
    frame, _ = select_with_numbers(build_table(cells), {"text": 0}, {}, {"number": "text"})
    return [number for (number,) in operations.collect_rows(frame)]


STRICT_READERS = [read_as_values, read_as_scores, read_as_weights]


@pytest.mark.parametrize("read_column", [*STRICT_READERS, read_as_features])
@pytest.mark.parametrize("prefix", [[], LEADING_INTEGERS], ids=["in head", "after head"])
def test_reader_infers_format_from_whole_column(read_column, prefix):
    for expected in VALID_COLUMNS:
        assert read_column([*prefix, *expected])[len(prefix) :] == list(expected.values())


@pytest.mark.parametrize("read_column", STRICT_READERS)
@pytest.mark.parametrize(("cells", "expected_message"), INVALID_COLUMNS)
def test_reader_rejects_mixed_or_ambiguous_column(read_column, cells, expected_message):
    column = [cells[0], *LEADING_INTEGERS, cells[1]]
    assert expected_message in capture_error_message(column, function=read_column)


def test_mixed_or_ambiguous_feature_has_no_numeric_values():
    for cells, _ in INVALID_COLUMNS:
        frame, text_roles = select_with_numbers(build_table(cells), {"x": 0}, {}, {"number": "x"})
        assert operations.collect_rows(frame) == [(None,), (None,)]
        assert text_roles == {"x"}


def test_scores_with_decimal_commas_keep_infinite_and_invalid_cells():
    *numbers, invalid = read_as_scores(["-0,5", "-inf", "-1.234,5", "1,2,3"])
    assert numbers == [-0.5, -math.inf, -1234.5]
    assert math.isnan(invalid)


def make_sliced_table(sizes):
    return {"id": [1, 2, 3], "truth": list("aab"), "prediction": list("abb"), "size": sizes}


CUTS_POLICY = make_policy(
    overall={"accuracy": {"min": 0}},
    slices={"columns": ["size"], "cuts": {"size": [10]}, "min_support": 1},
)


def test_slice_ranges_use_number_format_of_each_input():
    with_commas = make_sliced_table(["1,5", "1,500", "1.500,0"])
    plain = make_sliced_table([1.5, 1.5, 1500])

    expected_report = gate.check(CUTS_POLICY, plain, plain).to_dict()

    assert gate.check(CUTS_POLICY, plain, with_commas).to_dict() == expected_report


def test_check_rejects_ambiguous_slice_column_only_if_it_is_cut():
    table = make_sliced_table(["2", "1,500", "2"])
    assert "slice column 'size' may or may not" in capture_error_message(CUTS_POLICY, table, table)
    uncut_policy = CUTS_POLICY | {"slices": {"columns": ["size"]}}
    assert gate.check(uncut_policy, table, table).to_dict()["verdict"] == "pass"


def test_grades_use_number_format_of_whole_column():
    policy = make_policy(
        "a", task="graded", input={"pass_mark": "2 of 5"}, each_class={"pass_rate": {"min": 0}}
    )
    table = {"capability": ["a"] * 4, "grade": ["1,5", "1,500", "4,250", "error"]}
    report = gate.check(policy, table, table)
    assert get_single_check(report, metric="pass_rate")["candidate"] == 0.25


def test_slice_search_finds_same_range_with_decimal_commas():
    sizes = [index / 8 for index in range(800)]
    baseline = {"id": list(range(800)), "truth": list("ab") * 400, "prediction": list("ab") * 400}
    candidate = baseline | {"prediction": [*"ba" * 50, *"ab" * 350]}
    policy = make_policy(overall={"accuracy": {"max_drop": 0}})

    def render_report(cells):
        return json.dumps(
            gate.check(policy, baseline | {"size": cells}, candidate | {"size": cells}).to_dict()
        )

    expected_report = render_report(sizes)
    assert "size" in expected_report
    assert render_report([str(size).replace(".", ",") for size in sizes]) == expected_report


def test_check_rejects_counts_that_mix_thousands_and_decimal_commas():
    table = {"truth": list("aab"), "prediction": list("abb"), "count": ["8,000", "0,000", "2,000"]}
    assert "thousands" in capture_error_message(table, function=gate.score)


def test_wide_score_vector_keeps_format_and_order_of_each_column():
    columns = [
        *([f"{index}.5", " 1", None] for index in range(70)),
        [7.0, 8.0, 9.0],
        *([f"{index},25", "1,500", "1.000,5"] for index in range(70)),
        *(["true", "False", "true"] for _ in range(70)),
    ]
    table = build_table_from_columns("table", range(len(columns)), columns)

    frame = table.read_columns({}, hash_ids=False, vector_columns={"scores": range(len(columns))})

    first, second, third = (row for (row,) in operations.collect_rows(frame.select("scores")))
    assert first == [*(n + 0.5 for n in range(70)), 7, *(n + 0.25 for n in range(70)), *[1] * 70]
    assert second == [*[1] * 70, 8, *[1.5] * 70, *[0] * 70]
    assert all(map(math.isnan, third[:70]))
    assert third[70:] == [9, *[1000.5] * 70, *[1] * 70]


@pytest.mark.parametrize(
    "cells", [["250", "1.500", "12.125"], ["0", "1.500", "12.125"], ["1 000", "1.500", "250"]]
)
def test_zero_padded_point_with_integer_is_ambiguous_in_weights_and_slices(cells):
    table = make_sliced_table(cells)
    assert "the '.' in '1.500'" in capture_error_message(cells, function=read_as_weights)
    assert "the '.' in '1.500'" in capture_error_message(CUTS_POLICY, table, table)


@pytest.mark.parametrize("cells", [["2", "1.125"], ["0.000", "1.500"], ["2", "1.500", "0.5"]])
def test_point_is_decimal_mark_in_consistently_written_weights(cells):
    assert read_as_weights(cells) == list(map(float, cells))


def test_comma_grouping_proves_decimal_point_in_weights():
    assert read_as_weights(["1,234,567", "1.500", "250"]) == [1234567, 1.5, 250]


@pytest.mark.parametrize("prefix", [[], LEADING_INTEGERS], ids=["in head", "after head"])
def test_decimal_comma_in_one_score_column_resolves_another(prefix):
    table = build_table_from_columns("table", "ab", [[*prefix, "0,125"], [*prefix, "-2,750"]])

    frame = table.read_columns({}, hash_ids=False, vector_columns={"scores": [0, 1]})

    assert operations.collect_rows(frame.select("scores"))[-1] == ([0.125, -2.75],)


@pytest.mark.parametrize("sizes", [["0,5", "1,5", "20,25"], ["8.25", "1,500.25", "2,500.75"]])
def test_snapshot_slice_values_are_cut_in_their_own_number_format(sizes):
    table = make_sliced_table(sizes)
    snapshot = gate.score(table, policy=CUTS_POLICY | {"slices": {"columns": ["size"]}}).to_dict()

    report = gate.check(CUTS_POLICY, snapshot, table).to_dict()

    assert report["verdict"] == "pass"
    assert len(report["slices"]) == 2
