"""Load files and in-memory objects as validated rows or counts.

Start reading at `loader`, which takes each input through these steps:

1. `opening` detects its format and, for a table, assigns a role to each column (see `columns`).
2. `validation` reads those columns and checks their cells.
3. `ground_truth` joins the true labels, if they are in a separate input.
4. `scores` derives the predictions, if the model supplies scores.

`request` and `input_spec` describe what to load, and `runs` defines the result. The subpackages
`formats`, `matrix`, `eval_logs` and `baseline` parse the supported file formats.
"""
