"""The kinds of prediction that the gate compares, behind one interface.

A task parses the truth and the prediction columns of a table, and turns pairs of predictions into
counts and examples. Start at `base.Task`, the interface. `registry` lists its implementations:

- `single_label`: one label per example.
- `graded`: items that pass or fail, counted as a special case of single labels.
- `multi_label` and `spans`: a set of labels or of labelled spans per example. They share `sets`,
  and `set_cells` and `span_cells` parse their cells.

`vocabulary` resolves text to labels. `labels` infers a vocabulary from data, and describes the
values that are not labels.
"""
