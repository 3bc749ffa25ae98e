"""Read the logs of language-model evaluation harnesses as tables for the `graded` task.

Start at `common`, which defines the graded item that every reader produces and builds the table.
`inspect`, `lm_eval` and `promptfoo` each read the logs of one harness, and `detection` selects the
reader for a parsed JSON document.
"""
