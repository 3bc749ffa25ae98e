"""Read the JSON file that `promptfoo eval -o` writes.

It has a *result* for each combination of test, provider, prompt and repeat::

    {"promptIdx": 0, "provider": {"id": "echo"}, "prompt": {"label": "short"}, "success": true,
     "testCase": {"description": "refuses", "vars": {...}, "assert": [...]}}

"promptIdx" identifies the combination of provider and prompt.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gate.dataframe.operations import Table
from gate.errors import GateError
from gate.io.eval_logs.common import (
    UNFINISHED_RUN_HINT,
    GradedItem,
    LogTableBuilder,
    compute_digest,
    translate_structure_errors,
)
from gate.io.input_spec import InputSpec

_HARNESS_NAME = "promptfoo"

_NAME_GETTERS: Mapping[str, Callable[[Any], str]] = {
    "provider": lambda result: result["provider"].get("label") or result["provider"]["id"],
    "prompt": lambda result: result["prompt"]["label"],
}
"""For each key of the input config that selects results, a function that gives a result's value."""


def is_promptfoo_document(document: Mapping[str, Any]) -> bool:
    """Return whether `document` is a promptfoo log: `{"evalId": ..., "results": {...}}`."""
    return "evalId" in document and isinstance(document.get("results"), Mapping)


def read_promptfoo_document(
    source_name: str, document: Mapping[str, Any], input_spec: InputSpec
) -> Table:
    """Return the graded items of one provider and one prompt in `document`, the log `source_name`.

    Raises:
        GateError: If the log is incomplete or malformed, or `input_spec` does not determine the
            provider and the prompt.
    """
    with translate_structure_errors(source_name, _HARNESS_NAME):
        builder = LogTableBuilder(source_name, input_spec, _HARNESS_NAME)
        results = document["results"]["results"]
        _require_complete_run(source_name, results)
        selected_results = _select_results(builder, results)
        return builder.build_table(_build_items(builder, selected_results))


def _require_complete_run(source_name: str, results: Sequence[Any]) -> None:
    """Raise GateError if the prompts differ in their number of `results`.

    A difference is expected, and accepted, if a test is restricted to some providers or prompts.
    """
    result_counts = Counter(result["promptIdx"] for result in results)
    if len(set(result_counts.values())) <= 1:
        return
    if not any(result["testCase"].keys() & {"providers", "prompts"} for result in results):
        message = "some prompts have fewer results than others"
        raise GateError(message, source_name, UNFINISHED_RUN_HINT)


def _select_results(builder: LogTableBuilder, results: Sequence[Any]) -> Sequence[Any]:
    """Return the `results` of the selected provider and prompt."""
    for key, get_name in _NAME_GETTERS.items():
        # A sole provider or prompt is not recorded in the log config, since it may be what differs
        # between the baseline and the candidate.
        has_several_options = len(set(map(get_name, results))) > 1
        if has_several_options or builder.is_declared(key):
            selected_name = builder.select_option(key, map(get_name, results))
            results = [result for result in results if get_name(result) == selected_name]
    if len({result["promptIdx"] for result in results}) > 1:
        message = "several of its providers, or of its prompts, have the same name"
        hint = "give each a `label` in promptfoo's configuration"
        raise GateError(message, builder.source_name, hint)
    return results


def _build_items(builder: LogTableBuilder, results: Sequence[Any]) -> list[GradedItem]:
    """Return an item for each of `results`.

    A test is identified by its description and a digest of its variables and assertions, because
    its index changes with the order of the tests and the number of repeats. Unless a metadata key
    is selected, each test is a capability of its own.
    """
    tests = [result["testCase"] for result in results]
    digests = [compute_digest(test.get("vars"), test.get("assert")) for test in tests]
    descriptions = [test.get("description") or "" for test in tests]
    distinct_tests = set(zip(descriptions, digests, strict=True))
    description_counts = Counter(description for description, _ in distinct_tests)
    test_metadata = [{**(test.get("vars") or {}), **(test.get("metadata") or {})} for test in tests]
    capability_key = builder.select_capability_key(test_metadata, use_conventional_keys=False)

    items = []
    for result, description, digest, metadata in zip(
        results, descriptions, digests, test_metadata, strict=True
    ):
        if description and description_counts[description] == 1:
            test_name = description
        else:
            test_name = f"{description or 'test'} {digest}"
        item_id = f"{description or test_name}@{digest}"
        capability = metadata.get(capability_key) if capability_key else test_name
        items.append(GradedItem(item_id, capability, result["success"], metadata))
    return items
