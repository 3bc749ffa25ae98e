"""Detect the format of an input, and open it as a table, a confusion matrix or a snapshot.

Start at `detection.load_input`, which selects the reader. A reader determines only the structure of
an input: later stages assign roles to its columns and validate its cells.

- Text files: `csv`, `json` and `conll`, supported by `json_parser` and `polars_scans`.
- Binary files: `parquet`, `numpy`, `excel` and `archives`.
- Objects in memory, including parsed JSON: `frames` and `python_values`, supported by
  `pandas_json` and `hugging_face`.
- Shared by the readers: `sheet` distinguishes a table from a matrix, and `arrays` builds a table
  from columns or records.
"""
