"""A label may be spelled like an internal marker, such as `(no answer)`.

The main tests run one workflow twice: with such a label, and with a reference label that no marker
resembles. The results must be equal after renaming.
"""

import json
from pathlib import Path

import pytest

import gate
from gate.metrics import markers
from gate.policy.loader import load_policy
from gate.policy.renames import find_label_renames
from gate.text import normalize_text
from tests.helpers import (
    capture_error_message,
    format_csv,
    get_single_check,
    make_param,
    make_policy,
)

SPELLINGS = (
    "(no answer)",
    "(other answer)",
    "(removed)",
    "(right)",
    "(no label)",
    "(label set)",
    "(sentence)",
    "(partly right) 0 1",
    "(passed)",
)
CELL_FORMATTERS = {
    "single_label": str,
    "multi_label": lambda label: json.dumps([label] if label else []),
    "spans": lambda label: json.dumps([{"start": 0, "end": 1, "label": label}] if label else []),
    "graded": str,
}
"""For each task, the function that converts a label to the value of a table cell."""
COMMON_FEATURES = ("unknown", "removed", "runs", "groups", "unlabelled", "unlabelled unknown")
FEATURES_BY_TASK = {
    "single_label": (*COMMON_FEATURES, "threshold", "unlabelled threshold"),
    "multi_label": (*COMMON_FEATURES, "threshold", "unlabelled threshold"),
    "spans": COMMON_FEATURES,
    "graded": ("removed", "runs", "groups"),
}
DEFAULT_CASES = {
    ("(no answer)", "single_label", "threshold"),
    ("(no answer)", "single_label", "unlabelled threshold"),
    ("(no answer)", "graded", "runs"),
    ("(other answer)", "single_label", "unknown"),
    ("(other answer)", "multi_label", "unknown"),
    ("(other answer)", "spans", "unknown"),
    ("(removed)", "single_label", "removed"),
    ("(right)", "single_label", "unlabelled"),
    ("(no label)", "multi_label", "groups"),
    ("(no label)", "spans", "removed"),
    ("(label set)", "single_label", "groups"),
    ("(label set)", "multi_label", "runs"),
    ("(sentence)", "single_label", "runs"),
    ("(sentence)", "spans", "runs"),
    ("(partly right) 0 1", "multi_label", "threshold"),
}
"""The cases in which the label meets its marker. The others need --thorough."""
INIT_FLAGS = {
    "threshold": ["--threshold", "0.5"],
    "groups": ["--group-column", "patient", "--weight-column", "w"],
    "unlabelled": ["--no-truth", "--id2label", "id2label.json"],
}
ROW_COUNT = 150


def make_table(label, task, feature, *, error_period, offset=0, row_count=ROW_COUNT):
    """Return predictions for the classes `label`, b and c, with an error every `error_period` rows.

    The errors alternate between another class and, where `feature` allows it, an abstention.
    """
    labels = [label, "b", "c"]
    rows = range(row_count)
    truths = [labels[row % 3] for row in rows]
    is_wrong = [(row + offset) % error_period == 0 for row in rows]
    abstains = [is_wrong[row] and row // error_period % 2 == 0 for row in rows]
    predictions = [labels[(row + is_wrong[row]) % 3] for row in rows]
    format_cell = CELL_FORMATTERS[task]

    table = {"id": list(rows)}
    if "unlabelled" not in feature:
        table["subject" if task == "graded" else "truth"] = list(map(format_cell, truths))
    if task == "graded":
        table["grade"] = ["fail" if wrong else "pass" for wrong in is_wrong]
    elif "threshold" in feature:
        for name in labels:
            table[f"prob_{name}"] = [
                (0.4 if abstains[row] else 0.8)
                if predictions[row] == name
                else (0.3 if abstains[row] else 0.1)
                for row in rows
            ]
    else:
        if "unknown" in feature or task != "single_label":
            abstention = "gibberish" if "unknown" in feature else ""
            predictions = [abstention if abstains[row] else predictions[row] for row in rows]
        table["prediction"] = list(map(format_cell, predictions))
    if feature == "groups":
        table |= {"patient": [row // 2 for row in rows], "w": [1 + row % 4 for row in rows]}
    return table | {"text": [f"example {row}" for row in rows]}


def run_workflow(label, task, feature, run_gate, write_file):
    """Run each command on data with the class `label`, and return the outputs by name."""
    outputs = {}

    def write_runs(name, error_period, **options):
        return [
            write_file(
                f"{name}{run}.csv",
                format_csv(
                    make_table(
                        label, task, feature, error_period=error_period, offset=run, **options
                    )
                ),
            )
            for run in range(2 if feature == "runs" else 1)
        ]

    def run_command(command, *arguments, exit_codes=(0,)):
        result = run_gate(command, *arguments)
        assert result.exit_code in exit_codes, result.stdout + result.stderr
        assert "x1e" not in ascii(result.stdout + result.stderr)
        return result

    def run_check(name, *arguments, exit_codes):
        formats = ["-o", "r.txt", "-o", "r.md", "-o", "r.html", "-o", "r.xml"]
        result = run_command("check --format json", *formats, *arguments, exit_codes=exit_codes)
        outputs[name] = result.stdout
        for path in formats[1::2]:
            assert "x1e" not in ascii(Path(path).read_text())

    write_file("id2label.json", {"0": label, "1": "b", "2": "c"})
    initial_runs = write_runs("initial", 10)
    flags = [
        "--task",
        task,
        *(flag for name in feature.split() for flag in INIT_FLAGS.get(name, ())),
    ]
    run_command("init --force -b baseline.csv", *initial_runs, *flags)
    policy = Path("gate.yaml").read_text()
    if feature == "removed":
        policy = "\n".join(line for line in policy.split("\n") if not line.startswith("test_set"))
        write_file("gate.yaml", policy + "\ntest_set: may_change\n")
    outputs["policy"] = policy
    outputs["baseline"] = Path("baseline.csv").read_text()

    row_count = ROW_COUNT - 12 if feature == "removed" else ROW_COUNT
    worse_runs = write_runs("worse", 2, row_count=row_count)
    options = ["--flips", "flips.csv", "--show", "text"]
    run_check("worse", "-c", *worse_runs, *options, exit_codes=(1,))
    outputs["flips"] = Path("flips.csv").read_text()

    equal_runs = write_runs("equal", 10, row_count=row_count)
    sign_off = ["--record", "record.json", "--approver", "Ada"]
    run_check("equal", "-c", *equal_runs, *sign_off, exit_codes=(0, 1))
    outputs["verify"] = str(run_command("verify record.json", exit_codes=(0, 1)).exit_code)

    if "unlabelled" not in feature:
        score_result = run_command("score -p gate.yaml --format json", initial_runs[0])
        outputs["score"] = score_result.stdout
    if {"unlabelled", "removed", "groups"}.isdisjoint(feature.split()):
        run_command("accept --force -b snapshot.json -c", *initial_runs)
        outputs["snapshot"] = Path("snapshot.json").read_text()
        run_check("against snapshot", "-b", "snapshot.json", "-c", *worse_runs, exit_codes=(1,))

    run_command("accept --force -c", *worse_runs)
    outputs["accepted"] = Path("baseline.csv").read_text()
    run_check("against accepted", "-c", *worse_runs, exit_codes=(0, 1))
    return outputs


@pytest.mark.parametrize(
    ("spelling", "task", "feature"),
    [
        make_param((spelling, task, feature) in DEFAULT_CASES, spelling, task, feature)
        for spelling in SPELLINGS
        for task, features in FEATURES_BY_TASK.items()
        for feature in features
    ],
)
def test_outputs_are_invariant_under_renaming_label(
    spelling, task, feature, run_gate, write_file, tmp_path, monkeypatch
):
    reference_label = spelling.replace(")", "$")  # It has the same length and sort order.
    outputs = {}
    for index, label in enumerate((reference_label, spelling)):
        (tmp_path / str(index)).mkdir()
        monkeypatch.chdir(tmp_path / str(index))
        outputs[label] = run_workflow(label, task, feature, run_gate, write_file)

    for name, text in outputs[reference_label].items():
        expected = text.replace(spelling, f"({spelling})").replace(reference_label, spelling)
        assert outputs[spelling][name] == expected, name


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_accuracy_drop_fails_with_label_spelled_like_marker(spelling):
    truth = [spelling, "b"] * 50
    policy = make_policy([spelling, "b"], overall={"accuracy": {"max_drop": 0.1}})
    report = gate.check(
        policy=policy,
        baseline={"truth": truth, "prediction": truth},
        candidate={"truth": truth, "prediction": ["b"] * 40 + truth[40:]},
    )
    check = get_single_check(report, metric="accuracy", limit="max_drop")
    assert (check["baseline"], check["candidate"], check["status"]) == (1, 0.8, "fail")


@pytest.mark.parametrize(
    "marker",
    [
        markers.NO_PREDICTION,
        markers.UNKNOWN_PREDICTION,
        markers.REMOVED_ROW,
        markers.CORRECT,
        markers.NO_LABEL,
        markers.LABEL_SET,
        markers.SENTENCE,
        markers.build_partial_match_marker("another 2 10"),
    ],
)
def test_marker_is_not_normalized_text_and_round_trips(marker):
    assert normalize_text(marker) != marker
    declared_names = set()
    for _ in range(3):
        spelling = markers.format_marker(marker, declared_names)
        assert markers.parse_marker(spelling, declared_names) == marker
        declared_names.add(spelling)
        assert markers.parse_marker(spelling, declared_names) is None


def test_cell_equal_to_marker_resolves_to_label():
    table = {"truth": ["(no answer)", "b"], "prediction": [markers.NO_PREDICTION, "b"]}
    snapshot = gate.score(table, policy=make_policy(["(no answer)", "b"]))
    assert snapshot.to_dict()["overall"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("label", "spelling"), [("a", "(no answer)"), ("(no answer)", "((no answer))")]
)
def test_policy_refers_to_built_in_abstention_by_its_spelling(label, spelling):
    policy = make_policy(
        [label, "b"],
        abstain=[spelling],
        aliases={"unsure": spelling},
        costs={"matrix": {"b": {spelling: 7, label: 2}}},
        confusions=[{"truth": "b", "prediction": spelling, "count": {"max": 0}}],
    )
    table = {"truth": [label, "b", "b", "b"], "prediction": [label, spelling, "unsure", label]}
    report = gate.check(policy=policy, baseline=table, candidate=table)
    assert get_single_check(report, prediction=spelling)["candidate"] == 2
    assert report.to_dict()["candidate"]["overall"]["mean_cost"] == (7 + 7 + 2) / 4


@pytest.mark.parametrize(
    ("task", "spelling", "wrong_cell"),
    [("single_label", "(no answer)", "(no answer)"), ("multi_label", "(no label)", "[]")],
)
def test_snapshot_keeps_marker_after_class_is_renamed_to_its_spelling(task, spelling, wrong_cell):
    table = {"truth": ["a", "a", "b", "b"], "prediction": ["a", wrong_cell, "b", "b"]}
    snapshot = gate.score(table, policy=make_policy(task=task)).to_dict()
    assert snapshot["counts"]["a"] == {spelling: 1, "a": 1}

    policy = make_policy([spelling, "b"], task=task, aliases={"a": spelling})
    candidate = table | {"prediction": table["truth"]}
    report = gate.check(policy=policy, baseline=snapshot, candidate=candidate)
    assert report.to_dict()["baseline"]["classes"][spelling]["recall"] == 0.5


@pytest.mark.parametrize(("row", "labels"), [("0,0", ["b"]), ("3,1", ["(no answer)", "b"])])
def test_matrix_row_spelled_like_abstention_is_class_only_with_examples(row, labels, write_file):
    path = write_file("matrix.csv", f"truth,(no answer),b\n(no answer),{row}\nb,2,5\n")
    assert list(gate.score(path).to_dict()["classes"]) == labels


def test_delimited_cell_may_start_with_bracketed_label():
    cells = ["(no label)|b", "(no label)", '["(no label)", "b"]', "b|(no label)"]
    policy = make_policy(["(no label)", "b"], task="multi_label")
    snapshot = gate.score({"truth": cells, "prediction": cells}, policy=policy).to_dict()
    assert {label: values["tp"] for label, values in snapshot["classes"].items()} == {
        "(no label)": 4,
        "b": 3,
    }


def test_label_set_rejects_label_with_item_separator():
    cells = [["a\x1fb"], ["a"], ["b"]]
    message = capture_error_message(
        {"truth": cells, "prediction": cells},
        function=gate.score,
        policy=make_policy(["a", "b", "a\x1fb"], task="multi_label"),
    )
    assert "contains the control character U+001F" in message


@pytest.mark.parametrize(
    ("spelling", "candidate_columns", "options"),
    [
        (
            "(no answer)",
            {"prob_a": [1, 0.45, 0], "prob_b": [0, 0.55, 0], "prob_c": [0, 0, 1]},
            {"threshold": 0.6},
        ),
        ("(other answer)", {"prediction": ["a", "unknown", "c"]}, {}),
    ],
)
def test_retired_label_does_not_disable_limit_on_abstention(spelling, candidate_columns, options):
    policy = make_policy(
        "abc",
        retired=[spelling],
        unknown_predictions="abstain",
        confusions=[{"truth": "b", "prediction": spelling, "count": {"max": 0}}],
    )
    truth = ["a", "b", "c"]
    baseline = {"truth": truth, "prediction": truth}

    report = gate.check(policy, baseline, {"truth": truth} | candidate_columns, **options)

    check = get_single_check(report, prediction=spelling)
    assert (check["status"], check["candidate"]) == ("fail", 1)


@pytest.mark.parametrize(("new_name", "is_rename"), [("d", True), ("(other answer)", False)])
def test_new_name_that_spells_abstention_is_not_a_plain_rename(new_name, is_rename):
    previous_policy = load_policy(make_policy("abc"))
    policy = load_policy(make_policy(["a", "b", new_name], aliases={"c": new_name}))

    assert find_label_renames(previous_policy, policy) == ({"c": new_name} if is_rename else {})


@pytest.mark.parametrize("task", ["single_label", "multi_label"])
def test_snapshot_with_unknown_predictions_is_scored_without_policy(task):
    table = {"truth": ["a", "a", "b"], "prediction": ["unknown", "a", "b"]}
    policy = make_policy(task=task, unknown_predictions="abstain")
    snapshot = gate.score(table, policy=policy).to_dict()

    rescored = gate.score(snapshot, task=task).to_dict()

    assert rescored["classes"] == snapshot["classes"]
    assert rescored["overall"] == snapshot["overall"]


@pytest.mark.parametrize("is_snapshot", [False, True])
def test_baseline_that_may_hold_threshold_abstentions_requires_candidate_threshold(is_snapshot):
    labels = ["a", "b", "(no answer)"]
    policy = make_policy(labels)
    baseline = {"truth": labels, "prediction": ["(no answer)", "b", "(no answer)"]}
    if is_snapshot:
        baseline = gate.score(baseline, policy=policy).to_dict()
    scores = {f"prob_{label}": [float(label == truth) for truth in labels] for label in labels}
    candidate = {"truth": labels} | scores

    assert "may be the label, or an abstention" in capture_error_message(
        policy, baseline, candidate
    )
    assert gate.check(policy, baseline, candidate, threshold=0.1).passed
    assert gate.check(policy, baseline, candidate | {"prediction": labels}).passed
    assert gate.check(policy, candidate, candidate).passed
