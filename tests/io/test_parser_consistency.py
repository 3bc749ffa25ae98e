"""Irregular CSV and JSON gives the same result in a file's first rows as after row 100,000.

Python's `csv` and `json` modules parse the first rows, and Polars parses the whole file.
"""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gate
from tests.helpers import make_policy

POLICY = make_policy(["cat", "dog"], slices={"columns": ["lang"]})
CSV_HEADER = "id,truth,prediction,lang\n"
MAX_SLICE_VALUE_LENGTH = 5
"""In `IRREGULAR_ROWS`, every expected error message is longer than this."""


def format_record(example_id, **fields):
    """Return the JSON of a correct prediction of cat, with `fields` added or overridden."""
    return json.dumps({"id": example_id, "truth": "cat", "prediction": "cat"} | fields)


def make_csv(row_count, irregular_text):
    """Return a CSV of `row_count` regular rows, `irregular_text`, and one more regular row."""
    regular_rows = "".join(f"{index},cat,cat,en\n" for index in range(row_count))
    return CSV_HEADER + regular_rows + irregular_text + "\nz,cat,cat,en\n"


def make_tsv(row_count, irregular_text):
    """Return the text of `make_csv` with tabs in place of commas."""
    return make_csv(row_count, irregular_text).replace(",", "\t")


def make_json_lines(row_count, irregular_text):
    """Return JSON Lines of `row_count` regular records, followed by `irregular_text`."""
    regular_records = "".join(format_record(index) + "\n" for index in range(row_count))
    return regular_records + irregular_text + "\n"


def make_json_array(row_count, irregular_text):
    """Return the records of `make_json_lines` as one JSON array."""
    return "[" + make_json_lines(row_count, irregular_text).strip().replace("\n", ",\n") + "]"


DUPLICATE_KEY_RECORD = (
    '{"id": "x", "truth": "dog", "prediction": "dog", "prediction": "cat", "lang": "de"}'
)
NEW_KEY_RECORD = format_record("x", truth="dog", lang="de")
NAN_RECORD = format_record("x", truth="dog", lang="de", p=float("nan"))
# Each case is (file builder, irregular text, the row's expected `lang` or the expected error).
IRREGULAR_ROWS = {
    "duplicate key": (make_json_lines, DUPLICATE_KEY_RECORD, "'prediction' is repeated"),
    "duplicate key in array": (make_json_array, DUPLICATE_KEY_RECORD, "'prediction' is repeated"),
    "new key": (make_json_lines, NEW_KEY_RECORD, "de"),
    "new key in array": (make_json_array, NEW_KEY_RECORD, "de"),
    "NaN": (make_json_lines, NAN_RECORD, "de"),
    "space before quote": (make_csv, 'x,dog,cat, "de"', "de"),
    "quoted line break": (make_csv, 'x,dog,cat,"d\ne"', "d\ne"),
    "quote in unquoted cell": (make_csv, 'x,dog,cat,5" de', '5" de'),
    "trailing separator": (make_csv, "x,dog,cat,de,", "de"),
    "whitespace row": (make_csv, " ,\xa0, , \nx,dog,cat,de", "de"),
    "extra cell after empty cell": (make_csv, "x,dog,cat,de,,cat", "has 6 cells"),
    "text after closing quote": (make_csv, 'x,dog,cat,"de" x', "a quote is stray"),
    "unescaped nested quotes": (make_csv, 'x,dog,cat,"a "b" c"', "a quote is stray"),
    "unbalanced quotes in two rows": (
        make_csv,
        'x,dog,cat,"a"b"\ny,dog,cat,"a"b"',
        "a quote is stray",
    ),
    "quoted carriage return in TSV": (make_tsv, 'x,dog,cat,"d\re"', "d\re"),
}


@pytest.mark.parametrize("row_count", [3, pytest.param(100_001, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("case_name", IRREGULAR_ROWS)
def test_irregular_row_gives_same_result_at_any_file_size(write_file, case_name, row_count):
    make_content, irregular_text, expected = IRREGULAR_ROWS[case_name]
    path = write_file("table", make_content(row_count, irregular_text))

    try:
        snapshot = gate.score(path, policy=POLICY).to_dict()
    except gate.GateError as error:
        first_line = str(error).splitlines()[0]
    else:
        assert snapshot["slices"]["lang"][expected] == {"dog": {"cat": 1}}
        return

    assert expected in first_line
    # A short slice value such as "de" could occur in an unexpected error by coincidence.
    assert len(expected) > MAX_SLICE_VALUE_LENGTH


def parse_with_csv_module(text):
    """Return the non-blank rows of `text`, stripped and padded to at least four cells.

    If `text` is malformed, return one row that `is_invalid_row` rejects.
    """
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True))
    except csv.Error:
        rows = [["", "", "", "", "too many"]]
    return [[*map(str.strip, row), "", "", ""] for row in rows if "".join(row).strip()]


def is_invalid_row(row):
    """Return whether `row` has extra cells, an empty prediction or an unknown true label."""
    _, true_label, predicted_label, _, *extra_cells = row
    return any(extra_cells) or not predicted_label or true_label not in ("truth", "cat", "dog")


@settings(max_examples=settings().max_examples * 4)
@given(st.lists(st.text('a ,"\r\n', max_size=6), min_size=1, max_size=3))
def test_polars_parses_random_cells_like_csv_module(tmp_path_factory, cells):
    random_rows = "\n".join(f"x{index},dog,cat,{cell}" for index, cell in enumerate(cells))
    text = make_csv(250, random_rows)  # The random rows follow the first 200, which `csv` parses.
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes(text.encode())
    expected_rows = parse_with_csv_module(text)

    if any(map(is_invalid_row, expected_rows)):
        with pytest.raises(gate.GateError):
            gate.score(path, policy=POLICY)
    else:
        slices = gate.score(path, policy=POLICY).to_dict()["slices"]["lang"]
        assert slices.keys() == {row[3] for row in expected_rows[1:]}
