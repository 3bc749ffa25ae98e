"""A policy edit is reported as a relaxation if it could turn a failing verdict into a pass."""

import copy

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import gate
from gate.policy.diff import CLASSIFIED_KEYS, find_relaxations
from gate.policy.loader import load_policy
from gate.policy.schema import POLICY_SCHEMA
from tests.helpers import WAIVER_METADATA, make_policy, make_prediction_tables

WAIVER = WAIVER_METADATA | {"class": "a", "metric": "recall", "worst": 0.5}
BASE_POLICY = make_policy(
    "abc",
    overall={"macro_f1": {"max_drop": 0.1}, "mean_cost": {"max": 1}},
    each_class={"recall": {"min": 0.5}, "f1": {"max_drop": 0.1, "evidence": "significant"}},
    classes={"c": {"f1": None}},
    costs={"matrix": {"a": 2}},
    slices={"columns": ["s"], "min_support": 5, "overall": {"accuracy": {"min": 0.4}}},
    confusions=[{"truth": "a", "prediction": "b", "count": {"max": 9}}],
    waivers=[WAIVER],
)
# An edit maps dotted key paths to their new values.
NON_RELAXING_EDITS = [
    {"labels": list("cba")},
    {"labels": list("abcd")},
    {"overall.macro_f1.max_drop": 0.05},
    {"overall.macro_f1.evidence": "proven"},
    {"overall.accuracy": {"min": 0.6}},
    {"each_class.recall.min": 0.6},
    {"each_class.f1.evidence": "observed"},
    {"classes.a": {"f1": {"max_drop": 0.1, "evidence": "significant"}}},
    {"classes.b": {"support": {"min": 5}}},
    {"capability": {"keep": 0.8, "min_loss": 2}},
    {"confidence": 0.8},
    {"slices.min_support": 1},
    {"slices.columns": ["s", "t"]},
    {"waivers": []},
    {"waivers": [WAIVER | {"worst": 0.6, "expires": "2998-01-01", "reason": "reworded"}]},
]
RELAXING_EDITS = [
    {"labels": list("abcd"), "classes.d": {"support": {"min": 0}}},
    {"overall.macro_f1.max_drop": 0.3},
    {"overall.macro_f1.severity": "warn"},
    {"overall.macro_f1": None},
    {"overall.mean_cost.max": 2},
    {"each_class.recall.min": 0.1},
    {"each_class.recall.evidence": "significant"},
    {"classes": {}},
    {"classes.b": {"recall": {"min": None}}},
    {"classes.b": {"support": {"min": 0}}},
    {"evidence": "significant"},
    {"confidence": 0.999},
    {"capability": {"min_found": 9}},
    {"capability": {"keep": 0.1}},
    {"capability": {"min_loss": 9}},
    {"capability": {"exempt": ["a"]}},
    {"costs.matrix.a": 1},
    {"aliases": {"x": "a"}},
    {"abstain": ["?"]},
    {"average_without": ["c"]},
    {"test_set": "may_grow"},
    {"test_set": "may_change"},
    {"retired": ["z"]},
    {"input": {"prediction": "guess"}},
    {"confusions": []},
    {"slices.min_support": 30},
    {"slices.columns": ["t"]},
    {"slices.overall.accuracy.min": 0.1},
    {"waivers": [WAIVER | {"worst": 0}]},
    {"waivers": [WAIVER | {"expires": "2999-01-02"}]},
    {"waivers": [WAIVER_METADATA | {"class": "b", "metric": "capability"}]},
]


def apply_edits(policy, *edits):
    """Return a copy of `policy` with `edits` applied in order. Missing parent keys are created."""
    policy = copy.deepcopy(policy)
    for edit in edits:
        for dotted_path, value in edit.items():
            *parent_keys, last_key = dotted_path.split(".")
            node = policy
            for key in parent_keys:
                node[key] = node.get(key) or {}
                node = node[key]
            node[last_key] = copy.deepcopy(value)
    return policy


def diff_policies(base_policy, edited_policy):
    """Parse both policy mappings, and return the relaxations of `edited_policy`."""
    return find_relaxations(load_policy(base_policy), load_policy(edited_policy))


@pytest.mark.parametrize("edit", NON_RELAXING_EDITS, ids=str)
def test_stricter_or_equivalent_edit_is_not_reported(edit):
    assert diff_policies(BASE_POLICY, apply_edits(BASE_POLICY, edit)) == []


@pytest.mark.parametrize("edit", RELAXING_EDITS, ids=str)
def test_potentially_relaxing_edit_is_reported(edit):
    assert diff_policies(BASE_POLICY, apply_edits(BASE_POLICY, edit))


PROVEN_POLICY = apply_edits(BASE_POLICY, {"evidence": "proven"})
SIGNIFICANT_SLICE_POLICY = apply_edits(
    BASE_POLICY, {"slices.overall.accuracy.evidence": "significant"}
)


@pytest.mark.parametrize(
    ("base_policy", "edited_policy"),
    [
        pytest.param(make_policy("abc"), make_policy("ab"), id="label removed"),
        pytest.param(make_policy([1]), make_policy(["1", "1.0"]), id="equivalent label added"),
        pytest.param(
            make_policy(input={"matrix_order": "labels"}),
            make_policy("ba", input={"matrix_order": "labels"}),
            id="matrix order changed",
        ),
        pytest.param(
            PROVEN_POLICY,
            apply_edits(PROVEN_POLICY, {"confidence": 0.8}),
            id="lower confidence for proven limits",
        ),
        pytest.param(
            SIGNIFICANT_SLICE_POLICY,
            apply_edits(SIGNIFICANT_SLICE_POLICY, {"slices.min_support": 1}),
            id="more slices in multiple-testing correction",
        ),
    ],
)
def test_indirect_relaxation_is_reported(base_policy, edited_policy):
    assert diff_policies(base_policy, edited_policy)


# The `input` edit names a column that the generated tables do not have.
EDIT_STRATEGY = st.sampled_from(
    [edit for edit in NON_RELAXING_EDITS + RELAXING_EDITS if "input" not in edit]
)
LABEL_STRATEGY = st.sampled_from("abc")
SLICE_VALUE_STRATEGY = st.sampled_from("xy")
ROW_SPEC_STRATEGY = st.tuples(
    LABEL_STRATEGY,  # true label
    LABEL_STRATEGY,  # baseline prediction
    LABEL_STRATEGY,  # candidate prediction
    st.integers(1, 9),  # row count
    SLICE_VALUE_STRATEGY,  # column s
    SLICE_VALUE_STRATEGY,  # column t
)


@settings(max_examples=settings().max_examples * 3)
@given(
    base_edits=st.lists(EDIT_STRATEGY, max_size=4),
    edits=st.lists(EDIT_STRATEGY, min_size=1, max_size=2),
    is_reversed=st.booleans(),
    row_specs=st.lists(ROW_SPEC_STRATEGY, min_size=2, max_size=7),
)
def test_edit_without_relaxation_keeps_failing_verdict(base_edits, edits, is_reversed, row_specs):
    base_policy = apply_edits(BASE_POLICY, *base_edits)
    edited_policy = apply_edits(base_policy, *edits)
    if is_reversed:
        base_policy, edited_policy = edited_policy, base_policy
    correct_row_specs = [(label, label, label, 8, "x", "y") for label in "abc"]
    tables = make_prediction_tables(*row_specs, *correct_row_specs, s=4, t=5)

    try:
        relaxations = diff_policies(base_policy, edited_policy)
        base_report = gate.check(base_policy, *tables)
        edited_report = gate.check(edited_policy, *tables)
    except gate.GateError:  # Some combinations of edits give an invalid policy.
        reject()

    assert relaxations or base_report.verdict != "fail" or edited_report.verdict == "fail"


FAIL_CLOSED_KEYS = {
    "version",
    "ignore",
    "retired",
    "unknown_predictions",
    "positive",
    "task",
    "slices.letter_case",
}
"""The keys that have no comparison rule, so that any change to them is a relaxation."""


def iter_key_paths(schema, path=()):
    """Yield the path of every key in `schema`, including those under labels and list items."""
    for key, child in schema.get("properties", {}).items():
        yield (*path, key)
        yield from iter_key_paths(child, (*path, key))
    for child in (schema.get("items"), schema.get("additionalProperties")):
        if child:
            yield from iter_key_paths(child, path)


def is_classified(key_path):
    """Return whether every key of `key_path` has a comparison rule."""
    section, *nested_keys = key_path
    return section in CLASSIFIED_KEYS and set(nested_keys) <= set(CLASSIFIED_KEYS[section])


def test_every_schema_key_is_classified_or_fails_closed():
    key_paths = set(iter_key_paths(POLICY_SCHEMA))

    unclassified_keys = {".".join(path) for path in key_paths if not is_classified(path)}
    assert unclassified_keys == FAIL_CLOSED_KEYS

    classified_keys = {key for keys in CLASSIFIED_KEYS.values() for key in keys if key.islower()}
    assert classified_keys <= {path[-1] for path in key_paths}


@pytest.mark.parametrize(
    "section", ["", "capability", "slices", "costs", "overall.macro_f1", "classes.c.recall"]
)
def test_any_change_to_unclassified_key_is_reported(monkeypatch, section):
    section_keys = section.split(".") if section else []
    schema = POLICY_SCHEMA
    for key in section_keys:
        schema = schema.get("properties", {}).get(key) or schema["additionalProperties"]
    monkeypatch.setitem(schema["properties"], "novel", {"type": "number"})
    base_policy = load_policy(BASE_POLICY)

    def set_unclassified_key(value):
        edit = {".".join([*section_keys, "novel"]): value}
        return base_policy._replace(settings=apply_edits(base_policy.settings, edit))

    first_policy = set_unclassified_key(1)
    second_policy = set_unclassified_key(2)

    assert len(find_relaxations(base_policy, first_policy)) == 1  # added
    assert len(find_relaxations(first_policy, second_policy)) == 1  # changed
    assert len(find_relaxations(second_policy, base_policy)) == 1  # removed
    assert find_relaxations(first_policy, first_policy) == []


@pytest.mark.parametrize(
    ("alias", "label", "is_relaxed"),
    [("(no answer)", "2", True), ("1.0", "2", True), ("1.0", "1", False), ("two", "2", False)],
)
def test_alias_removal_is_reported_if_its_text_gets_another_meaning(alias, label, is_relaxed):
    base_policy = make_policy("12", aliases={alias: label})

    assert bool(diff_policies(base_policy, make_policy("12"))) is is_relaxed
