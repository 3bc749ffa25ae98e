"""The outputs of evaluation harnesses, sequence taggers and multi-label classifiers are read."""

import json

import pytest

import gate


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


SPANS_FLAG = "--task spans"
MULTI_LABEL_FLAG = "--task multi_label"

CONLL = "Ana B-PER B-PER\nmet O O\nRome B-LOC O\n\nOslo B-LOC B-LOC\nwon O O\n"
CONLL_WITH_CONFIDENCES = CONLL.replace("\n", " 0.93\n").replace("\n 0.93\n", "\n\n")
CONLL_WITHOUT_BLANK_LINES = CONLL.replace("\n\n", "\n").replace(" ", "\t")
INDICATOR_CSV = (
    "clip,owl_true,owl_pred,jay_true,jay_pred\na.wav,1,1,0,0\nb.wav,0,0,1,1\nc.wav,1,0,0,0\n"
)
LABEL_PAIRS = [("A", "A"), ("B", "B"), ("B", "A")]
NESTED_LOG = json.dumps(
    {
        "status": "done",
        "samples": [
            {"target": true_label, "scores": {"answer": predicted_label}}
            for true_label, predicted_label in LABEL_PAIRS
        ],
        "other": [{}],
    }
)
SINGLE_ITEM_LISTS = format_json_lines(
    *(
        {"target": true_label, "said": [predicted_label]}
        for true_label, predicted_label in LABEL_PAIRS
    )
)
# Each case is (content, flags, expected micro F1).
SUPPORTED_OUTPUTS = {
    "nested": (
        NESTED_LOG,
        "--truth-column samples.target --prediction-column samples.scores.answer",
        2 / 3,
    ),
    "single-item lists": (SINGLE_ITEM_LISTS, "--prediction-column said.0", 2 / 3),
    "all-zero column": (
        json.dumps([{"gold": label, "trial": 0, "pred": "A"} for label in "AB"]),
        "",
        0.5,
    ),
    "CoNLL with confidences": (CONLL_WITH_CONFIDENCES, SPANS_FLAG, 0.8),
    "CoNLL without blank lines": (CONLL_WITHOUT_BLANK_LINES, SPANS_FLAG, 0.8),
    "CoNLL with comments": ("# newdoc id = x\n# newpar\n# sent_id = 1\n" + CONLL, SPANS_FLAG, 0.8),
    "CoNLL with document markers": (
        "Ana I-PER I-PER\n-DOCSTART- O O\nBo I-PER O\nran O O\n\nIt O O\n",
        SPANS_FLAG,
        2 / 3,
    ),
    "indicator columns": (INDICATOR_CSV, MULTI_LABEL_FLAG, 0.8),
    "indicator maps": (
        format_json_lines(
            {"truth": {"a": 1, "b": 0}, "prediction": {"a": True, "b": True}},
            {"truth": {"a": 0, "b": 1}, "prediction": {"a": 0.0, "b": 1.0}},
        ),
        MULTI_LABEL_FLAG,
        0.8,
    ),
    "single record": (
        format_json_lines(
            {
                "truth": ["B-C", "E-C", "B-C", "E-C", "S-X"],
                "prediction": ["B-C", "I-C", "I-C", "E-C", "S-X"],
            }
        ),
        SPANS_FLAG,
        0.4,
    ),
    "BILOU": ("truth,prediction\nB-C L-C U-C,B-C L-C O\n", SPANS_FLAG, 2 / 3),
    "text that starts with a zlib header": ("x^2,truth,prediction\n0.5,a,a\n0.25,b,a\n", "", 0.5),
}


@pytest.mark.parametrize("case_name", SUPPORTED_OUTPUTS)
def test_score_computes_micro_f1_of_supported_output(run_gate, write_file, case_name):
    content, flags, expected_micro_f1 = SUPPORTED_OUTPUTS[case_name]

    result = run_gate(f"score {flags} --format json", write_file("out.txt", content))

    assert result.stderr == ""
    assert result.json["overall"]["micro_f1"] == pytest.approx(expected_micro_f1)


def test_score_decodes_json_escapes_in_tags():
    tags = [json.dumps(["B-Straße", "O"])] * 2
    snapshot = gate.score({"truth": tags, "prediction": tags}, task="spans").to_dict()
    assert list(snapshot["classes"]) == ["Straße"]


@pytest.mark.parametrize(
    ("content", "expected_task"),
    [
        (CONLL_WITH_CONFIDENCES, "spans"),
        (CONLL_WITHOUT_BLANK_LINES, "spans"),
        (INDICATOR_CSV, "multi_label"),
        ("truth,prediction\nbug,bug\ndocs,docs\nbug|security,bug\n", "multi_label"),
    ],
)
def test_init_infers_task_from_content(run_gate, write_file, content, expected_task):
    assert f"task        {expected_task}" in run_gate("init", write_file("out.txt", content)).stdout


UNAGGREGATED_TOKEN_RECORD = {
    "truth": [{"start": 0, "end": 4, "label": "LOC"}],
    "prediction": [{"entity": "B-LOC", "start": 0, "end": 4}],
}
# Each case is (content, flags, expected error).
REJECTED_OUTPUTS = {
    "nested": (NESTED_LOG, "", "samples.target"),
    "single-item lists": (SINGLE_ITEM_LISTS, "--prediction-column said", "COLUMN.0"),
    "trailing log line": (
        "id,truth,prediction\n1,a|b,a\n2,b,b\nEvaluation finished\n",
        MULTI_LABEL_FLAG,
        "is no row of the table",
    ),
    "unaggregated tokens": (
        format_json_lines(UNAGGREGATED_TOKEN_RECORD, UNAGGREGATED_TOKEN_RECORD),
        SPANS_FLAG,
        "aggregation_strategy",
    ),
    "Spark's backslash-escaped quotes": (
        'text,truth,prediction\n"say \\"hi\\" now",a,a\nx,b,b\n',
        "",
        '.option("escape"',
    ),
    "matrix with title and two header rows": (
        "Errors of the survey,,,\n,Reference,,\nClassified,a,b,Total\na,8,1,9\nb,2,9,11\n",
        "",
        "one row of labels",
    ),
}


@pytest.mark.parametrize("case_name", REJECTED_OUTPUTS)
def test_rejected_output_error_names_cause_or_fix(run_gate, write_file, case_name):
    content, flags, expected_error = REJECTED_OUTPUTS[case_name]
    result = run_gate(f"score {flags}", write_file("out.txt", content))
    assert result.exit_code == 2
    assert expected_error in result.stderr
