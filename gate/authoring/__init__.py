"""The content of the files that `gate init` and `gate accept` write.

For `gate init`, start at `input_inference`, which infers from the data how to read it, and leaves
the choice of slice columns to `slice_inference`. `policy_template` then renders the policy. For
`gate accept`, start at `policy_update`, which edits an existing policy.

Both commands use `minimums` to compute `min` thresholds, and `baseline` to serialize a model as
the baseline. This package returns text and bytes, and `gate.cli` writes them to disk.
"""
