"""`task: spans`: every input format gives the same checks, and the metrics match seqeval's."""

import hashlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics import sequence_labeling as seqeval

import gate
from gate.render import FORMATS, render
from tests.helpers import capture_error_message, filter_checks, get_single_check, make_policy


def parse_tags(*sentences):
    """Return the list of tags in each of `sentences`, whose tags are separated by spaces."""
    return [sentence.split() for sentence in sentences]


POLICY = make_policy(
    ["LOC", "PER"],
    task="spans",
    evidence="significant",
    each_class={"f1": {"max_drop": 0.05}},
    overall={"micro_f1": {"max_drop": 0}},
)
TRUE_TAGS = parse_tags("B-PER I-PER O B-LOC", "O O", "B-LOC B-LOC I-LOC", "B-PER") * 6
BASELINE_TAGS = parse_tags("B-PER I-PER O B-LOC", "O B-PER", "I-LOC B-LOC O", "B-PER") * 6
CANDIDATE_TAGS = parse_tags("B-PER I-PER O O", "O O", "B-LOC I-LOC I-LOC", "B-PER") * 6

BIOES_TAGS = st.sampled_from(
    ["O", *(f"{prefix}-{label}" for prefix in "BIES" for label in ("LOC", "PER"))]
)
TAGGED_SENTENCES = st.lists(st.tuples(BIOES_TAGS, BIOES_TAGS), min_size=1, max_size=7)
"""A sentence has a pair (true tag, predicted tag) for each token."""


def format_conll(*tag_columns, delimiter="\t", newline="\n", header=""):
    """Return CoNLL text with the tokens w0, w1, ... and a column for each of `tag_columns`.

    Each of `tag_columns` is a list of sentences, and each sentence is a list of tags.
    """
    blocks = []
    for sentence_columns in zip(*tag_columns, strict=True):
        lines = [
            delimiter.join([f"w{index}", *token_tags]) + newline
            for index, token_tags in enumerate(zip(*sentence_columns, strict=True))
        ]
        blocks.append("".join(lines))
    return header + newline.join(blocks)


def to_span_records(tags, label_key="label"):
    """Return a record with an exclusive end index for each entity in one sentence's `tags`."""
    return [
        {"start": first_index, "end": last_index + 1, label_key: label}
        for label, first_index, last_index in seqeval.get_entities(tags)
    ]


def to_hugging_face_records(tags):
    """Return the span records of `tags` with the label key of a Hugging Face pipeline."""
    return to_span_records(tags, label_key="entity_group")


def make_frame(y_pred, encode_cell):
    """Return a DataFrame of `TRUE_TAGS` and `y_pred` in which each cell is `encode_cell(tags)`."""
    return pd.DataFrame(
        {
            "truth": [encode_cell(tags) for tags in TRUE_TAGS],
            "prediction": [encode_cell(tags) for tags in y_pred],
        }
    )


def format_jsonl(frame):
    """Return the DataFrame `frame` as JSON Lines text."""
    return frame.to_json(orient="records", lines=True)


SERIALIZERS = {
    "CoNLL": lambda y_pred: format_conll(TRUE_TAGS, y_pred),
    "spaces and CRLF": lambda y_pred: format_conll(
        TRUE_TAGS, y_pred, delimiter="  ", newline="\r\n"
    ),
    "CR line endings": lambda y_pred: format_conll(TRUE_TAGS, y_pred, newline="\r"),
    "document marker": lambda y_pred: (
        format_conll(TRUE_TAGS, y_pred, delimiter=" ", header="-DOCSTART- O O\n\n") + "\n\n"
    ),
    "tags, in CSV": lambda y_pred: make_frame(y_pred, list).to_csv(),
    "joined tags": lambda y_pred: make_frame(y_pred, " ".join).to_csv(),
    "tags, in JSON": lambda y_pred: format_jsonl(make_frame(y_pred, list)),
    "tags, in Parquet": lambda y_pred: make_frame(y_pred, list).to_parquet(),
    "records, in CSV": lambda y_pred: make_frame(y_pred, to_span_records).to_csv(),
    "records, in JSON": lambda y_pred: format_jsonl(make_frame(y_pred, to_span_records)),
    "records, in Parquet": lambda y_pred: make_frame(y_pred, to_span_records).to_parquet(),
    "Hugging Face": lambda y_pred: make_frame(y_pred, to_hugging_face_records).to_json(),
}
"""Maps each input format to a function that returns a file's content for the predicted tags."""


@pytest.fixture(scope="module")
def expected_checks():
    return filter_checks(gate.check(POLICY, BASELINE_TAGS, CANDIDATE_TAGS, truth=TRUE_TAGS))


@pytest.mark.parametrize("input_format", SERIALIZERS)
def test_every_input_format_gives_same_checks(run_gate, write_file, expected_checks, input_format):
    serialize_tags = SERIALIZERS[input_format]
    write_file("a", serialize_tags(BASELINE_TAGS))
    write_file("b", serialize_tags(CANDIDATE_TAGS))

    assert filter_checks(gate.check(POLICY, "a", "b")) == expected_checks
    assert "--task spans" in capture_error_message(make_policy(["LOC", "PER"]), "a", "b")
    assert run_gate("init a").exit_code == 0
    assert run_gate("check -b a -c b --format json").json["lost"] == ["LOC"]


def test_separate_ground_truth_file_may_have_different_token_text(write_file, expected_checks):
    write_file("gold", format_conll(TRUE_TAGS).replace("w", "word"))
    write_file("a", format_conll(BASELINE_TAGS))
    write_file("b", format_conll(CANDIDATE_TAGS))

    assert filter_checks(gate.check(POLICY, "a", "b", truth="gold")) == expected_checks
    assert "--truth" in capture_error_message(POLICY, "a", "b")


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(TAGGED_SENTENCES, min_size=1, max_size=5))
def test_micro_averages_match_seqeval(sentences):
    y_true = [[true_tag for true_tag, _ in sentence] for sentence in sentences]
    y_pred = [[predicted_tag for _, predicted_tag in sentence] for sentence in sentences]

    overall = gate.score(y_pred, truth=y_true, policy=POLICY).to_dict()["overall"]

    expected = seqeval.precision_recall_fscore_support(
        y_true, y_pred, average="micro", zero_division=0
    )
    actual = [overall[f"micro_{name}"] or 0 for name in ("precision", "recall", "f1")]
    assert actual == pytest.approx(expected[:3])


@pytest.mark.parametrize(
    ("cell", "expected_error"),
    [
        (["O"], "1 predicted tag for 2"),
        (["O", "PER"], "'PER' is no tag"),
        (["O", "B-ORG"], "unknown label 'ORG'"),
        ("['O' ... 'O']", "cut short"),
        ("['O', 'O'", "malformed"),
        (None, "did the tagger run?"),
        ([{"start": 2, "end": 1, "label": "PER"}], "ends before it starts"),
        ([{"start": 2, "label": "PER"}], "malformed"),
    ],
)
def test_invalid_cell_is_rejected_with_row_number(cell, expected_error):
    candidate = {"prediction": [CANDIDATE_TAGS[0], cell, *CANDIDATE_TAGS[2:]]}

    message = capture_error_message(POLICY, BASELINE_TAGS, candidate, truth=TRUE_TAGS)

    assert expected_error in message
    assert "row 2" in message


def test_conll_sentences_misaligned_with_ground_truth_are_rejected(write_file):
    write_file("gold", format_conll(TRUE_TAGS))
    write_file("a", format_conll(BASELINE_TAGS))

    first_two_sentences_merged = format_conll(CANDIDATE_TAGS).replace("\n\n", "\n", 1)
    write_file("b", first_two_sentences_merged)
    assert "23 predictions for 24 rows" in capture_error_message(POLICY, "a", "b", truth="gold")

    reordered = [CANDIDATE_TAGS[0], CANDIDATE_TAGS[2], CANDIDATE_TAGS[1], *CANDIDATE_TAGS[3:]]
    write_file("b", format_conll(reordered))
    assert "row 6" in capture_error_message(POLICY, "a", "b", truth="gold")


@pytest.mark.parametrize("is_swapped", [False, True])
def test_span_offset_beyond_last_tag_is_rejected(is_swapped):
    """Such an offset counts characters, so the span is not comparable with per-token tags."""
    tags = [["B-PER", "O"]] * 3
    records = [[{"start": 0, "end": end, "label": "PER"}] for end in (1, 2, 3)]
    y_true, y_pred = (records, tags) if is_swapped else (tags, records)
    table = {"truth": y_true, "prediction": y_pred}

    message = capture_error_message(table, policy=POLICY, function=gate.score)

    assert "ends after the last tag" in message
    assert "row 3\n" in message


@pytest.mark.parametrize(
    "limits", [{"overall": {"accuracy": {"min": 0}}}, {"each_class": {"specificity": {"min": 0}}}]
)
def test_spans_task_rejects_unsupported_metrics(limits):
    message = capture_error_message(POLICY | limits, BASELINE_TAGS, CANDIDATE_TAGS, truth=TRUE_TAGS)
    assert "no meaning" in message


@pytest.mark.parametrize("stored_path", ["base.csv", "base.json"])
def test_stored_baseline_detects_lost_type_and_flips_locate_span(run_gate, write_file, stored_path):
    write_file("gate.yaml", POLICY)
    write_file("a", format_conll(TRUE_TAGS, BASELINE_TAGS))
    write_file("b", format_conll(TRUE_TAGS, CANDIDATE_TAGS))

    assert run_gate(f"accept -b {stored_path} -c a").exit_code == 0
    assert run_gate(f"check -b {stored_path} -c a").exit_code == 0
    assert run_gate(f"check -b {stored_path} -c b --format json").json["lost"] == ["LOC"]

    run_gate("check -b a -c b --flips f.csv")
    first_flip = pd.read_csv("f.csv").iloc[0]
    columns = ["row", "flip", "label", "start", "end", "text"]
    assert list(first_flip[columns]) == [1, "broken", "LOC", 3, 4, "w0 w1 w2 w3"]


def test_type_predicted_for_every_token_fails_for_excess_false_positives():
    y_true = [["B-PER", *["O"] * 9]] * 4
    y_pred = [["B-PER"] * 10] * 4

    report = gate.check(make_policy(["PER"], task="spans"), y_true, y_pred, truth=list(y_true))

    assert "swamped" in get_single_check(report, status="fail")["message"]
    for report_format in FORMATS:
        assert "(sentence)" not in render(report, report_format)  # a reserved label


def test_spans_of_unknown_type_are_false_positives_as_in_seqeval():
    y_pred = [["B-MISC" if tag == "O" else tag for tag in tags] for tags in TRUE_TAGS]
    policy = POLICY | {"unknown_predictions": "abstain"}

    report = gate.check(policy, list(TRUE_TAGS), y_pred, truth=TRUE_TAGS)

    check = get_single_check(report, status="fail")
    assert check["candidate"] == pytest.approx(seqeval.f1_score(TRUE_TAGS, y_pred))
    lower, upper = check["interval"]
    f1_change = check["candidate"] - 1  # the baseline has no errors
    assert lower < f1_change < upper < 0


def test_fingerprint_sums_id_hashes_for_each_entity_type():
    table = {
        "id": ["x", "y"],
        "truth": [["B-PER", "B-PER"], ["O", "B-LOC"]],
        "prediction": [["O", "O"]] * 2,
    }

    fingerprint = gate.score(table, policy=POLICY).to_dict()["fingerprint"]

    x_hash = int.from_bytes(hashlib.sha256(b"x").digest()[:8])
    y_hash = int.from_bytes(hashlib.sha256(b"y").digest()[:8])
    hash_sums = {"(sentence)": x_hash + y_hash, "LOC": y_hash, "PER": 2 * x_hash}
    assert fingerprint == {label: f"{total % 2**64:016x}" for label, total in hash_sums.items()}


@pytest.mark.parametrize("evidence", ["significant", "proven"])
def test_span_ratio_interval_is_computed_for_its_own_type(evidence):
    # Type "a" is predicted half as often as it occurs and "b" 1.5 times, so the total ratio is 1.
    table = {
        "id": list(range(100)),
        "truth": [["B-a", "B-b", "O"]] * 100,
        "prediction": [["B-a", "B-b", "B-b"]] * 50 + [["O", "B-b", "O"]] * 50,
    }
    policy = {
        "version": 1,
        "task": "spans",
        "labels": ["a", "b"],
        "classes": {"a": {"span_ratio": {"min": 0.8, "evidence": evidence}}},
    }

    report = gate.check(policy, table, table).to_dict()

    (check,) = (check for check in report["checks"] if check["metric"] == "span_ratio")
    lower, upper = check["interval"]
    assert check["status"] == "fail"
    assert 0.4 < lower < check["candidate"] == 0.5 < upper < 0.65
