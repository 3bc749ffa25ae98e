"""A prediction table gives the same counts and ids in every file format and in-memory type."""

import csv
import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gate
from tests.helpers import capture_error_message, format_csv, select_rows
from tests.io.confusion_data import POLICY
from tests.io.table_data import CSV_TEXT, FRAME, JSON_LINES, TABLE, summarize_table

QUOTED_CSV = FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL)
# The quotes are inserted last, because the CSV writer would escape them.
TSV_WITH_UNESCAPED_QUOTES = (
    format_csv({"text": ["<a", "b", "c<"]} | TABLE).replace(",", "\t").replace("<", '"')
)
TABLE_FILES = {
    "bom": "\ufeff" + CSV_TEXT,
    "crlf": CSV_TEXT.replace("\n", "\r\n"),
    "cr": CSV_TEXT.replace("\n", "\r"),
    "cr cr lf": CSV_TEXT.replace("\n", "\r\r\n"),
    "no final newline": CSV_TEXT.strip(),
    "semicolons": CSV_TEXT.replace(",", ";"),
    "tabs": CSV_TEXT.replace(",", "\t"),
    "vertical bars": CSV_TEXT.replace(",", "|"),
    "spaces": CSV_TEXT.replace(",", " , "),
    "no-break spaces": CSV_TEXT.replace(",", "\xa0,"),
    "quotes": QUOTED_CSV,
    "spaced quotes": QUOTED_CSV.replace(",", ", "),
    "blank rows": "\n" + CSV_TEXT.replace("\n", "\n\n"),
    "rows of empty cells": CSV_TEXT.replace("\n2", "\n,,\n , ,\n2") + ",,\n",
    "trailing separator": CSV_TEXT.replace("\n", ",\n"),
    "trailing separator in rows": CSV_TEXT.replace("g\n", "g,\n"),
    "title": "Results, week 3\n\n" + CSV_TEXT,
    "sep line": "sep=;\n" + CSV_TEXT.replace(",", ";"),
    "header case": CSV_TEXT.replace("id,truth,prediction", "ID,Ground Truth,Y_PRED"),
    "quoted line breaks": format_csv({"text": ['one,\n"two"', "x", ""]} | TABLE),
    "tsv with unescaped quotes": TSV_WITH_UNESCAPED_QUOTES,
    "pandas index": FRAME.to_csv(),
    "float ids": FRAME.astype({"id": float}).to_csv(index=False),
    "feature named count": format_csv(TABLE | {"word_count": [5, 6, 7]}),
    "json lines": JSON_LINES,
    "json lines, windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "json lines with NaN": "".join(
        json.dumps(record | {"p": np.nan}) + "\n" for record in FRAME.to_dict("records")
    ),
    "json records": FRAME.to_json(orient="records", indent=1),
    "json columns": FRAME.to_json(),
    "json index": FRAME.to_json(orient="index"),
    "json by id": FRAME.set_index("id").to_json(orient="index"),
    "json split": FRAME.to_json(orient="split"),
    "json table": FRAME.to_json(orient="table"),
    "json lists": json.dumps(TABLE),
    "gzip": gzip.compress(CSV_TEXT.encode()),
    "parquet": FRAME.to_parquet(),
    "arrow": pl.DataFrame(TABLE).write_ipc(None).getvalue(),
    "arrow stream": pl.DataFrame(TABLE).write_ipc_stream(None).getvalue(),
}
IN_MEMORY_TABLES = {
    "pandas": FRAME,
    "pandas, indexed by id": FRAME.set_index("id"),
    "pandas, categories": FRAME.astype("category"),
    "pandas, objects": FRAME.astype(object),
    "polars": pl.DataFrame(TABLE | {"logits": [[0.1], [0.2], [0.3]]}),
    "polars, lazy": pl.LazyFrame(TABLE),
    "arrow": pa.table(TABLE),
    "arrays": {name: np.array(column) for name, column in TABLE.items()},
    "column vectors": {name: np.array(column)[:, None] for name, column in TABLE.items()},
    "series": dict(FRAME.items()),
    "records": FRAME.to_dict("records"),
    "mixed types": TABLE | {"id": [1, "2", 3]},
}


@pytest.mark.parametrize("case_name", TABLE_FILES)
def test_table_file_gives_same_counts_and_ids_in_every_format(write_file, case_name):
    # The path has glob characters, and its suffix does not identify the format.
    path = write_file("run [2]/RESULTS.DATA", TABLE_FILES[case_name])
    expected = summarize_table(TABLE)

    assert summarize_table(path) == summarize_table(path, policy=None) == expected
    assert expected.counts == {"cat": {"cat": 1, "dog": 1}, "dog": {"dog": 1}}
    assert gate.check(POLICY, TABLE, path).to_dict()["pairing"] == "id"


@pytest.mark.parametrize("case_name", IN_MEMORY_TABLES)
def test_in_memory_table_gives_same_counts_and_ids_for_every_type(case_name):
    assert summarize_table(IN_MEMORY_TABLES[case_name]) == summarize_table(TABLE)


def test_score_finds_table_in_excel_workbook(write_file):
    with pd.ExcelWriter("book.xlsx") as workbook:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(workbook, sheet_name="Notes")
        FRAME.to_excel(workbook, sheet_name="Results", startrow=2, startcol=1, index=False)

    assert summarize_table("book.xlsx") == summarize_table(TABLE)


def test_check_rejects_excel_workbook_with_two_tables(write_file):
    with pd.ExcelWriter("two.xlsx") as workbook:
        for sheet_name in ("Old", "New"):
            FRAME.to_excel(workbook, sheet_name=sheet_name)

    assert "which sheet" in capture_error_message(POLICY, TABLE, "two.xlsx")


def test_last_row_of_large_file_is_paired_and_validated(write_file):
    row_count = 60_000
    ids = [f"example-{index}" for index in range(row_count)]
    baseline = select_rows(TABLE, [index % 3 for index in range(row_count)]) | {"id": ids}
    # Only the last row differs: its id is padded with spaces, and its prediction is wrong.
    candidate = baseline | {
        "id": [*ids[:-1], f" {ids[-1]} "],
        "prediction": [*baseline["prediction"][:-1], "cat"],
    }
    reversed_json_lines = pd.DataFrame(candidate)[::-1].to_json(orient="records", lines=True)
    baseline_path = write_file("run [2]/b.CSV", format_csv(baseline) + "\n")
    candidate_path = write_file("run [2]/c.jsonl", reversed_json_lines)

    report = gate.check(POLICY, baseline_path, candidate_path).to_dict()
    assert report["flips"]["dog"]["ids"] == [ids[-1]]

    malformed_path = write_file("c.csv", format_csv(baseline) + "x,cat,cat,dog\n")
    assert f"row {row_count + 2}" in capture_error_message(POLICY, baseline_path, malformed_path)


def test_quoted_cell_after_first_rows_is_parsed_and_validated(write_file):
    first_rows = "truth,pred,text\n" + "cat,cat,x\n" * 300

    path = write_file("t.csv", first_rows + 'cat,dog,"a,\n""b"""\n')
    assert summarize_table(path).counts["cat"] == {"cat": 300, "dog": 1}

    path = write_file("t.csv", first_rows + 'cat,cat,"a\ncat,dog,b" c\n')
    assert "row 302" in capture_error_message(path, function=gate.score)
