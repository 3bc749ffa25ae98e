"""The sentences of a report, which are the same in every output format.

Each is built by a function that returns a `Message`: a template string, which keeps the user's text
apart from the product's words until a format renders it. Start at `template`.

- `numbers`, `values` and `subjects` format the parts of a sentence.
- `checks` describes one check, with `notices`, `relaxations` and `discovered_slices`.
- `findings` and `error_counts` describe a finding, and `causes` the likeliest cause.
- `headline`, `summary` and `inputs` describe the report as a whole.

On an unlabelled test set, the baseline's predictions stand in for the labels. A sentence then calls
a prediction changed or kept, and never right or wrong. The two variants are in the same module.
"""
