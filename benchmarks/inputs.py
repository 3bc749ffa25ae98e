"""Generate the seeded input files of the speed benchmark.

`write_base_inputs` returns `frames`, the baseline's and the candidate's prediction tables, from
which the other functions derive their files.
"""

import gzip
import json
import uuid
from pathlib import Path

import numpy as np
import polars as pl

ROLES = ("baseline", "candidate")
MAX_RUN_COUNT = 64

POLICY_TEMPLATE = """\
version: 1
labels: [{labels}]
overall:
  macro_f1: {{max_drop: 0.02}}
  mean_cost: {{max_rise: 0}}
each_class:
  recall: {{min: 0.5, max_drop: 0.05}}
costs:
  matrix: {{{last_label}: 100}}
"""
SLICES_SECTION = "slices:\n  columns: [region]\n  overall: {accuracy: {max_drop: 0.03}}\n"


def write_base_inputs(
    output_directory: Path, row_count: int, class_count: int, region_count: int = 0
) -> list[pl.DataFrame]:
    """Write a policy and the CSV predictions of two models with independent errors.

    Each model predicts the true label for 90% of the rows, and a random label for the rest.
    shuffled.csv holds the candidate's rows in random order.

    Args:
        output_directory: The directory to write to, which is created if necessary.
        row_count: The number of rows in each table.
        class_count: The number of classes, which are balanced.
        region_count: The number of values in the slice column `region`, or 0 to omit it.

    Returns:
        The baseline's and the candidate's tables.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(row_count + class_count)
    digit_count = len(str(class_count))
    labels = pl.Series([f"class_{index:0{digit_count}}" for index in range(class_count)])
    y_true = rng.permutation(row_count) % class_count
    shared_columns = {
        "id": "example-" + pl.Series(np.arange(row_count)).cast(pl.String).str.zfill(9),
        "truth": labels.gather(y_true),
    }
    slice_columns = {"region": rng.integers(0, region_count, row_count)} if region_count else {}

    frames = []
    for role in ROLES:
        is_true_label = rng.random(row_count) < 0.9
        y_pred = np.where(is_true_label, y_true, rng.integers(0, class_count, row_count))
        frame = pl.DataFrame(shared_columns | {"prediction": labels.gather(y_pred)} | slice_columns)
        frame.write_csv(output_directory / f"{role}.csv")
        frames.append(frame)
    _, candidate = frames
    candidate.sample(fraction=1, shuffle=True, seed=1).write_csv(output_directory / "shuffled.csv")

    policy = POLICY_TEMPLATE.format(labels=", ".join(labels), last_label=labels[-1])
    if region_count:
        policy += SLICES_SECTION
    (output_directory / "gate.yaml").write_text(policy)
    return frames


def _list_labels(frame: pl.DataFrame) -> list[str]:
    """Return the distinct true labels in `frame`, sorted."""
    return frame["truth"].unique().sort().to_list()


def write_matrices(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write the confusion matrix of each of `frames` to `output_directory` as JSON."""
    labels = _list_labels(frames[0])
    for role, frame in zip(ROLES, frames, strict=True):
        cells = frame.group_by("truth", "prediction").len().rows()
        counts = {(y_true, y_pred): count for y_true, y_pred, count in cells}
        matrix = [[counts.get((y_true, y_pred), 0) for y_pred in labels] for y_true in labels]
        document = {"labels": labels, "matrix": matrix}
        (output_directory / f"{role}.json").write_text(json.dumps(document))


def write_format_variants(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write `frames` to `output_directory` in other file formats and column layouts.

    Also write four invalid candidates, and a policy for each statistical evidence mode.
    """
    baseline, candidate = frames
    rng = np.random.default_rng(0)
    uuids = pl.Series([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(len(baseline))])
    # About 400 characters, with a comma and quotes that CSV must escape.
    long_text = pl.format('Ticket {} says, "it broke". ' + "Some more words follow. " * 15, "id")
    for role, frame in zip(ROLES, frames, strict=True):
        stem = output_directory / role
        frame.write_parquet(f"{stem}.parquet")
        frame.write_ndjson(f"{stem}.jsonl")
        frame.write_json(f"{stem}.records.json")
        frame.drop("id").write_csv(f"{stem}.no-ids.csv")
        frame.select("prediction").write_csv(f"{stem}.txt", include_header=False)
        frame.with_columns(id=uuids).write_csv(f"{stem}.uuid.csv")
        frame.select(long_text.alias("text"), pl.all()).write_csv(f"{stem}.wide.csv")
        compressed_csv = gzip.compress(frame.write_csv().encode(), compresslevel=1)
        Path(f"{stem}.csv.gz").write_bytes(compressed_csv)

    is_last_row = pl.int_range(pl.len()) == pl.len() - 1
    misspelt = pl.when(is_last_row).then(pl.lit("Class_1")).otherwise("prediction")
    candidate.with_columns(prediction=misspelt).write_csv(output_directory / "misspelt.csv")
    candidate.with_columns(id=pl.lit("same")).write_csv(output_directory / "one-id.csv")
    candidate.with_columns(prediction=long_text).write_csv(output_directory / "free-text.csv")
    candidate.head(-10).write_csv(output_directory / "fewer.csv")

    base_policy = (output_directory / "gate.yaml").read_text()
    for evidence in ("significant", "proven"):
        (output_directory / f"{evidence}.yaml").write_text(f"{base_policy}evidence: {evidence}")


def write_feature_variants(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write a variant of `frames` to `output_directory` for each of the gate's optional features.

    Also write labels.csv, the true labels of the rows on which the two models disagree.
    """
    baseline, candidate = frames
    row_index = pl.int_range(pl.len())
    extra_columns = {
        "groups": {"patient": row_index // 8},
        "weights": {"weight": 1 + row_index % 7 / 3},
        "slices": {"region": row_index % 12},
    }
    # The candidate's edited test set has three rows removed and three rows added.
    edit_offsets = {"baseline": 0, "candidate": 3}
    is_correct = pl.col("truth") == pl.col("prediction")
    for role, frame in zip(ROLES, frames, strict=True):
        stem = output_directory / role
        for variant, columns in extra_columns.items():
            frame.with_columns(**columns).write_csv(f"{stem}.{variant}.csv")
        frame.drop("truth").write_csv(f"{stem}.unlabelled.csv")
        frame.select("id", subject="truth", grade=is_correct).write_csv(f"{stem}.graded.csv")
        frame.slice(edit_offsets[role], len(frame) - 5).write_csv(f"{stem}.edits.csv")

    is_changed = baseline["prediction"] != candidate["prediction"]
    baseline.filter(is_changed).drop("prediction").write_csv(output_directory / "labels.csv")


def write_scores(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write `frames` with class probabilities as predictions, and a policy, to `output_directory`.

    The probabilities are the softmax of standard normal logits, with the true class's increased.
    """
    true_class_logit = 3
    rng = np.random.default_rng(0)
    labels = _list_labels(frames[0])
    is_true_class = frames[0]["truth"].to_numpy()[:, None] == np.array(labels, dtype=object)
    mean_logits = np.where(is_true_class, true_class_logit, 0)
    for role, frame in zip(ROLES, frames, strict=True):
        exp_logits = np.exp(rng.normal(size=mean_logits.shape) + mean_logits)
        probabilities = exp_logits / exp_logits.sum(axis=1, keepdims=True)
        scores = pl.DataFrame(probabilities, schema=[f"prob_{label}" for label in labels])
        table = frame.drop("prediction").hstack(scores)
        table.write_csv(output_directory / f"{role}.csv", float_precision=6)

    class_metrics = ("recall", "auc", "average_precision")
    policy = {
        "version": 1,
        "labels": labels,
        "overall": {"log_loss": {"max_rise": 0.05}},
        "each_class": {metric: {"max_drop": 0.05} for metric in class_metrics},
    }
    (output_directory / "gate.yaml").write_text(json.dumps(policy))


def _write_task_policy(output_directory: Path, task: str, labels: list[str]) -> None:
    """Write a policy for `task` to `output_directory`, with drop limits on each of `labels`."""
    limits = {metric: {"max_drop": 0.05} for metric in ("recall", "precision", "f1")}
    policy = {"version": 1, "task": task, "labels": labels, "each_class": limits}
    (output_directory / "gate.yaml").write_text(json.dumps(policy))


def _format_label_sets(indicators: np.ndarray, labels: list[str]) -> pl.Series:
    """Return each row of the Boolean matrix `indicators` as its `labels` joined by "|", or null."""
    present_labels = [pl.when(pl.col(label)).then(pl.lit(label)) for label in labels]
    joined_labels = pl.concat_str(present_labels, separator="|", ignore_nulls=True)
    frame = pl.DataFrame(indicators, schema=labels)
    return frame.select(joined_labels.replace("", None)).to_series()


def write_label_sets(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write multi-label tables with the ids of `frames`, and a policy, to `output_directory`.

    Prevalences follow Zipf's law, which gives about 2.5 labels per row for 50 labels. Each model
    has a recall of 0.9, and about as many false positives as false negatives.
    """
    top_prevalence = 0.55
    recall = 0.9
    rng = np.random.default_rng(0)
    labels = _list_labels(frames[0])
    prevalences = top_prevalence / np.arange(1, len(labels) + 1)
    false_positive_rates = prevalences / 10
    shape = (len(frames[0]), len(labels))

    y_true = rng.random(shape) < prevalences
    for role, frame in zip(ROLES, frames, strict=True):
        y_pred = rng.random(shape) < np.where(y_true, recall, false_positive_rates)
        table = frame.with_columns(
            truth=_format_label_sets(y_true, labels), prediction=_format_label_sets(y_pred, labels)
        )
        table.write_csv(output_directory / f"{role}.csv")
    _write_task_policy(output_directory, "multi_label", labels)


def write_spans(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write CoNLL files with a token per row of `frames`, and a policy, to `output_directory`.

    A sentence has about 20 tokens, and about one token in six is in a span.
    """
    span_start_rate = 0.11
    span_continuation_rate = 0.5
    sentence_end_rate = 0.05
    random_tag_rate = 0.03
    vocabulary_size = 30_000
    rng = np.random.default_rng(0)
    labels = _list_labels(frames[0])
    token_count = len(frames[0])

    # Tag 0 is O. The label at index i has B at 2i + 1, and I at 2i + 2.
    tags = np.array(["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")])
    is_span_start = rng.random(token_count) < span_start_rate
    begin_tags = np.where(is_span_start, 1 + 2 * rng.integers(0, len(labels), token_count), 0)
    previous_tags = np.roll(begin_tags, 1)
    can_continue = ~is_span_start & (previous_tags > 0)
    is_continuation = can_continue & (rng.random(token_count) < span_continuation_rate)
    y_true = np.where(is_continuation, previous_tags + 1, begin_tags)
    word_ids = rng.integers(0, vocabulary_size, token_count)
    separators = np.where(rng.random(token_count) < sentence_end_rate, "\n", "")

    for role in ROLES:
        is_random = rng.random(token_count) < random_tag_rate
        y_pred = np.where(is_random, rng.integers(0, len(tags), token_count), y_true)
        tokens = zip(word_ids, tags[y_true], tags[y_pred], separators, strict=True)
        text = "".join(
            f"w{word_id} {true_tag} {predicted_tag}\n{separator}"
            for word_id, true_tag, predicted_tag, separator in tokens
        )
        (output_directory / f"{role}.csv").write_text(text)
    _write_task_policy(output_directory, "spans", labels)


def write_runs(output_directory: Path, frames: list[pl.DataFrame]) -> None:
    """Write `MAX_RUN_COUNT` equally good runs on the rows of `frames` to `output_directory`.

    Each run predicts a random label for a different 10% of the rows, and is otherwise correct.
    """
    for seed in range(MAX_RUN_COUNT):
        is_random = pl.col("id").hash(seed) % 10 == 0
        y_pred = pl.when(is_random).then(pl.col("truth").shuffle(seed)).otherwise("truth")
        frames[0].with_columns(prediction=y_pred).write_csv(output_directory / f"run{seed}.csv")


def write_large_parquet(output_directory: Path, row_count: int) -> None:
    """Write two Parquet files of `row_count` rows to `output_directory`.

    One chunk is streamed repeatedly with distinct ids, since all rows might not fit in memory.
    """
    chunk_size = 1_000_000
    frames = write_base_inputs(output_directory, chunk_size, class_count=20)
    for role, frame in zip(ROLES, frames, strict=True):
        chunks = [
            frame.lazy().with_columns(pl.col("id") + f"-{index}")
            for index in range(row_count // chunk_size)
        ]
        pl.concat(chunks).sink_parquet(output_directory / f"{role}.parquet")
