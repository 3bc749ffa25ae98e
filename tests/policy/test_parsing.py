"""Policy files are parsed exactly, and each error is reported with its location."""

import json
from fractions import Fraction

import jsonschema
import pytest
import yaml

from gate.policy.loader import load_policy
from gate.policy.schema import POLICY_SCHEMA
from tests.helpers import ROOT, capture_error_message, make_policy

HEADER = "version: 1\nlabels: [a, b]\n"
METADATA = "reason: r, owner: o, expires: 2030-01-01"
"""The keys that every waiver requires."""
SHIPPED_POLICY_PATHS = sorted([*ROOT.glob("policies/*.yaml"), *ROOT.glob("examples/**/gate.yaml")])

# Both tables map the YAML that follows `HEADER` to the expected error.
# Errors that the JSON Schema must also detect, so that an editor can report them.
SCHEMA_ERRORS = {
    "each_class: {recal: {min: 0.5}}": "did you mean 'recall'?",
    "each_class: {recall: {min: 90}}": "did you mean 0.9?",
    "each_class: {recall: {min: 1.5}}": "from 0 to 1",
    "each_class: {recall: {min: 90%}}": "needs a number",
    "each_class: {recall: {max_drop: -0.1}}": "never negative",
    "each_class: {recall: {max: 0.5}}": "higher is better",
    "each_class: {recall: 0.5}": "write it as `{min: ...}`",
    "each_class: {accuracy: {min: 0.5}}": "unknown metric 'accuracy'",
    "each_class: {flip_rate: {max_rise: 0.5}}": "use 'max'",
    "overall: {mean_cost: {max_drop: 0}}\ncosts: {}": "lower is better",
    "overall: {mcc: {min: -1.5}}": "from -1 to 1",
    "each-class: {}": "did you mean 'each_class'?",
    "evidence: signficant": "did you mean 'significant'?",
    "confidence: 95": "did you mean 0.95?",
    "capability: {min_found: 1.5}": "whole number",
    "costs: {matrix: {a: -1}}": "at least 0",
    "slices: {overall: {accuracy: {min: 0.5}}}": "has no 'columns'",
    "abstain: unsure": "needs a list",
    "waivers: [{metric: recall, worst: 0.5}]": "has no 'owner'",
}
# Errors that only the policy parser is required to detect.
SEMANTIC_ERRORS = {
    "each_class: {recall: {min: .nan}}": "needs a number",
    "each_class: {recall: {min: 1e999}}": "needs a number",
    "each_class: {recall: {min: }}": "found nothing",
    "each_class: {recall: {min: 0.1, min: 0.2}}": "'min' is given twice",
    "each_class: {recall: {severity: warn}}": "has no limit",
    "classes: {A: {recall: {min: 0.5}}}": "did you mean 'a'?",
    "overall: {mean_cost: {max: 1}}": "needs 'costs'",
    "costs: {matrix: {a: {a: 1}}}": "must cost 0",
    "costs: {matrix: {a: {z: 1}}}": "'z' is not in 'labels'",
    "costs: {matrix: [[0, 1], [1, 0]]}": "needs its own 'labels'",
    "costs: {labels: [a, b], matrix: [[0, 1], [1]]}": "must be 2 by 2",
    "costs: {labels: [a, b], matrix: {a: 2}}": "only beside a full list",
    "abstain: [a]": "both a label and an abstention",
    "aliases: {x: z}": "'z' is not in 'labels'",
    "aliases: {a: b}": "itself a label",
    "average_without: [a, b]": "no label to average",
    "confusions: [{truth: a, prediction: a, count: {max: 0}}]": "not a confusion",
    "confusions: [{truth: a, prediction: b}]": "has no limit",
    f"waivers: [{{metric: recall, {METADATA}}}]": "needs the 'worst'",
    f"waivers: [{{metric: recall, worst: 60, {METADATA}}}]": "cannot take",
    f"waivers: [{{metric: capability, {METADATA}}}]": "needs the 'class'",
    f"waivers: [{{metric: accuracy, class: a, worst: 0, {METADATA}}}]": "takes no 'class'",
    f"waivers: [{{metric: accuracy, slice: {{x: y}}, worst: 0, {METADATA}}}]": "one slice column",
    "waivers: [{metric: f1, worst: 0, reason: r, owner: '', expires: 2030-01-01}]": "is empty",
    "waivers: [{metric: f1, worst: 0, reason: r, owner: o, expires: soon}]": "not a date",
    "overall: !!python/object:os.system {}": "a YAML tag",
    "overall: *nowhere": "unknown YAML alias",
    "overall: {accuracy: {min: 1}}}": "not valid YAML",
    "--- {version: 1}": "second YAML document",
}


@pytest.mark.parametrize(("text", "expected_error"), (SCHEMA_ERRORS | SEMANTIC_ERRORS).items())
def test_invalid_policy_error_names_cause_and_line(write_file, text, expected_error):
    message = capture_error_message(write_file("gate.yaml", HEADER + text), function=load_policy)
    assert expected_error in message
    assert "--> gate.yaml:3:" in message


@pytest.mark.parametrize("text", SCHEMA_ERRORS)
def test_json_schema_rejects_structurally_invalid_policy(text):
    validator = jsonschema.Draft202012Validator(POLICY_SCHEMA)
    assert not validator.is_valid(yaml.safe_load(HEADER + text))


@pytest.mark.parametrize("path", SHIPPED_POLICY_PATHS, ids=lambda path: str(path.relative_to(ROOT)))
def test_shipped_policy_passes_lint_and_json_schema(run_gate, path):
    result = run_gate("lint", path)
    assert result.exit_code == 0
    assert result.stderr == ""

    # The round trip through JSON converts YAML dates to strings.
    json_text = json.dumps(yaml.safe_load(path.read_text()), default=str)
    jsonschema.validate(json.loads(json_text), run_gate("schema policy").json)


def test_all_errors_are_reported_in_line_order(write_file):
    text = HEADER + "classes: {z: {f1: {min: 1}}}\noverall: {acuracy: {min: 1}}\nconfidence: 7\n"

    message = capture_error_message(write_file("gate.yaml", text), function=load_policy)

    locations = [line for line in message.splitlines() if "-->" in line]
    assert locations == [f"  --> gate.yaml:{position}" for position in ("3:11", "4:11", "5:1")]


def test_error_in_policy_mapping_names_key_path():
    policy = make_policy(overall={"f1": {"min": 1}})
    assert "policy.overall.f1" in capture_error_message(policy, function=load_policy)


def test_labels_are_verbatim_strings_and_thresholds_are_exact_fractions(write_file):
    text = (
        "version: 1\nlabels: [no, on, null, 010, 1.10]\nclasses: {null: {f1: {min: 1e-3}}}\ncosts:"
    )

    policy = load_policy(write_file("gate.yaml", text))

    assert list(policy.vocabulary.labels) == ["no", "on", "null", "010", "1.10"]
    assert policy.rules.classes["null"]["f1", "min"].threshold == Fraction(1, 1000)


def test_yaml_anchors_and_merge_keys_are_resolved(write_file):
    text = "classes:\n  a: &x {recall: {min: 0.9}, f1: {min: 0.5}}\n  b: {<<: *x, f1: {min: 0.1}}"

    limits = load_policy(write_file("gate.yaml", HEADER + text)).rules.classes["b"]

    thresholds = {metric: float(limit.threshold) for (metric, _), limit in limits.items()}
    assert thresholds == {"recall": 0.9, "f1": 0.1}


def test_full_cost_matrix_of_300_labels_is_parsed(write_file):
    labels = list(range(300))
    matrix = [[abs(row - column) for column in labels] for row in labels]
    policy = make_policy(labels, costs={"labels": labels, "matrix": matrix})
    path = write_file("gate.yaml", json.dumps(policy))

    assert load_policy(path).costs.get_cost("299", "0") == 299


ALIAS_BOMB = "".join(f"k{depth + 1}: &a{depth + 1} [{f'*a{depth}, ' * 10}]\n" for depth in range(9))
"""Nine nested levels of ten aliases each, which expand to a billion values."""
INVALID_CONTENT_BY_ERROR = {
    "The policy is empty": "# nothing\n",
    "has no 'version'": "labels: [a]",
    "unknown version '2'": "version: 2\nlabels: [a]",
    "not tabs": HEADER + "overall:\n\taccuracy: {min: 1}",
    "not UTF-8": HEADER.encode("utf-16"),
    "limit of 2,000,000 values": "k0: &a0 x\n" + ALIAS_BOMB,
    "limit of 32": "labels: " + "[" * 99 + "]" * 99,
    "limit of 16 MB": "#" * (17 << 20),
    "the limit is 100,000": f"version: 1\nlabels: {list(range(100_001))}",
}


@pytest.mark.parametrize("expected_error", INVALID_CONTENT_BY_ERROR)
def test_malformed_or_oversized_policy_file_is_rejected(write_file, expected_error):
    path = write_file("gate.yaml", INVALID_CONTENT_BY_ERROR[expected_error])
    message = capture_error_message(path, function=load_policy)
    assert expected_error.lower() in message.lower()


def test_lint_warns_of_max_drop_without_minimum_and_fails_only_on_errors(run_gate, write_file):
    write_file("open.yaml", HEADER + "each_class: {recall: {max_drop: 0.05}}")
    write_file("bad.yaml", HEADER + "oops: 1")

    result = run_gate("lint open.yaml")
    assert result.exit_code == 0
    assert "small drops can add up\n  --> open.yaml:3" in result.stderr

    assert run_gate("lint bad.yaml open.yaml").exit_code == 2
