"""Recognise a parsed JSON document as the log of an evaluation harness."""

from collections.abc import Mapping
from typing import Any

from gate.dataframe.operations import Table
from gate.io.eval_logs.inspect import is_inspect_document, read_inspect_document
from gate.io.eval_logs.lm_eval import reject_lm_eval_results
from gate.io.eval_logs.promptfoo import is_promptfoo_document, read_promptfoo_document
from gate.io.input_spec import InputSpec


def read_log_document(
    source_name: str, document: Mapping[str, Any], input_spec: InputSpec
) -> Table | None:
    """Return the graded items in `document`, or None if it is not the log of a known harness.

    Raises:
        GateError: Located in `source_name`, if the log is incomplete, is malformed, holds only
            averages, or has a choice of options that `input_spec` does not resolve.
    """
    if is_inspect_document(document):
        return read_inspect_document(source_name, document, input_spec)
    if is_promptfoo_document(document):
        return read_promptfoo_document(source_name, document, input_spec)
    reject_lm_eval_results(source_name, document)
    return None
