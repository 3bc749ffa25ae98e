"""The counting that label sets and spans share.

A cell holds a set of *items*, each of which has a label; `set_cells` describes the encoding. Each
item of a row is one entry in the joint confusion counts, and the row as a whole is one more: see
`gate.metrics.set_entries`. An item's *membership* is a bit mask of the sets that contain it: the
truth, the baseline's prediction and the candidate's.
"""

import json
from collections.abc import Callable, Collection, Sequence
from typing import ClassVar, override

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.operations import ColumnMapping, Frame
from gate.metrics.counts import JointCell
from gate.metrics.markers import NO_LABEL, UNKNOWN_PREDICTION
from gate.metrics.set_entries import encode_example_outcome
from gate.tasks.base import (
    CountEntries,
    LabelColumn,
    NormalizedColumn,
    ParsedColumn,
    Task,
    build_correctness_predicates,
    build_prediction_changed_predicate,
)
from gate.tasks.set_cells import (
    ITEM_SEPARATOR,
    count_unknown_predictions,
    encode_sets,
    split_items,
    transform_sets,
)
from gate.tasks.vocabulary import Vocabulary

# The bits of a membership.
_IN_TRUTH = 4
_IN_BASELINE = 2
_IN_CANDIDATE = 1

_FLIPS_BY_MEMBERSHIP = {
    _IN_TRUTH | _IN_BASELINE: ("broken", "miss"),
    _IN_CANDIDATE: ("broken", "false_alarm"),
    _IN_TRUTH | _IN_CANDIDATE: ("fixed", "miss"),
    _IN_BASELINE: ("fixed", "false_alarm"),
}
"""The `flip` and the `error` of each membership in which exactly one model is right."""

_ITEM_PATTERN = f"[^{ITEM_SEPARATOR}]+"
"""One item of an encoded set."""


class SetTask(Task):
    """The base of the tasks whose truth and predictions are sets of items."""

    main_metric = "micro_f1"
    cost_keys = ("miss", "false_alarm")
    unknown_prediction_note = "Each counts as a false alarm in micro F1."
    wrong_prediction = ITEM_SEPARATOR + UNKNOWN_PREDICTION

    exact_match_label: ClassVar[str]
    """The marker under which whole examples are counted."""

    item_prefix_pattern: ClassVar[str] = "^$"
    """A regular expression for what precedes the label in an item. The default matches no item."""

    def get_item_label(self, item: str) -> str:
        """Return the label of `item`."""
        return item

    @override
    def normalize_labels(
        self, column: LabelColumn, parsed: ParsedColumn, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        items = parsed.task_state
        frame = encode_sets(column, items, vocabulary)
        if column.role == col.TRUTH:
            return NormalizedColumn(frame)
        return NormalizedColumn(frame, count_unknown_predictions(column.frame, items, vocabulary))

    @override
    def serialize_label(self, cell: str, vocabulary: Vocabulary) -> str:
        """Return the items of `cell` as a JSON list."""
        return json.dumps(list(map(vocabulary.format_label, split_items(cell))), ensure_ascii=False)

    @override
    def build_count_entries(
        self, frame: Frame, kept_columns: Sequence[str], labels: list[str]
    ) -> list[CountEntries]:
        """Return the entries of the items, followed by those of the whole examples."""
        labels = [*labels, UNKNOWN_PREDICTION]
        items = self._explode_items(frame, labels)
        row_attributes = frame.select(col.ROW, *kept_columns)
        item_entries = items.filter(nw.col("label") >= 0).select(col.ROW, "label", "membership")
        example_entries = _count_outcomes_by_row(frame, items)

        def to_item_cell(values: Sequence[int]) -> JointCell:
            label_index, membership = values
            label = labels[label_index]
            return (
                label if membership & _IN_TRUTH else NO_LABEL,
                label if membership & _IN_BASELINE else NO_LABEL,
                label if membership & _IN_CANDIDATE else NO_LABEL,
            )

        def build_entries(
            entries: Frame, to_joint_cell: Callable[[Sequence[int]], JointCell]
        ) -> CountEntries:
            columns = [name for name in entries.collect_schema() if name != col.ROW]
            if kept_columns:
                entries = entries.join(row_attributes, on=col.ROW)
            return CountEntries(operations.materialize(entries), columns, to_joint_cell)

        return [
            build_entries(item_entries, to_item_cell),
            build_entries(example_entries, self._to_example_cell),
        ]

    def _to_example_cell(self, values: Sequence[int]) -> JointCell:
        """Return the cell of a whole example, from the `values` of `_count_outcomes_by_row`."""
        baseline_tp, baseline_errors, candidate_tp, candidate_errors, is_changed = values
        has_equal_counts = baseline_tp == candidate_tp and baseline_errors == candidate_errors
        label = self.exact_match_label
        baseline_outcome = encode_example_outcome(label, baseline_tp, baseline_errors)
        candidate_outcome = encode_example_outcome(
            label,
            candidate_tp,
            candidate_errors,
            is_distinct_from_baseline=bool(is_changed) and has_equal_counts,
        )
        return label, baseline_outcome, candidate_outcome

    @override
    def select_true_labels(self, frame: Frame) -> Frame:
        # The id takes the role of `cell`, the one column that `extract_matches` carries along.
        truths = frame.select(cell=col.ID, text=nw.col(col.TRUTH).cast(nw.String))
        label = nw.col("name").str.replace_all(self.item_prefix_pattern, "")
        items = operations.extract_matches(truths, _ITEM_PATTERN).select(id="cell", truth=label)
        examples = frame.select(col.ID, truth=nw.lit(self.exact_match_label))
        return nw.concat([items, examples])

    @override
    def compute_correctness(
        self, frame: Frame, kept_columns: Sequence[str], labels: list[str]
    ) -> Frame:
        is_baseline_correct, is_candidate_correct = build_correctness_predicates()
        example_entries = frame.select(
            *kept_columns,
            label=nw.lit(-1, nw.Int32),
            is_example=nw.lit(True),
            baseline_correct=is_baseline_correct.cast(nw.Int32),
            candidate_correct=is_candidate_correct.cast(nw.Int32),
        )
        true_items = self._explode_items(frame, labels).filter(
            _select_membership_bit(_IN_TRUTH) == 1, nw.col("label") >= 0
        )
        item_entries = true_items.join(frame.select(*kept_columns), on=col.ROW).select(
            *kept_columns,
            "label",
            is_example=nw.lit(False),
            baseline_correct=_select_membership_bit(_IN_BASELINE),
            candidate_correct=_select_membership_bit(_IN_CANDIDATE),
        )
        return nw.concat([example_entries, item_entries])

    @override
    def remove_labels(self, frame: Frame, labels: Collection[str]) -> Frame:
        def filter_items(items: list[str]) -> list[str]:
            return [item for item in items if self.get_item_label(item) not in labels]

        for column in col.JOINT_COLUMNS:
            frame = transform_sets(frame, column, column, filter_items)
        return operations.materialize(frame)

    @override
    def select_flips(self, frame: Frame, labels: list[str]) -> Frame:
        changed_rows = frame.filter(build_prediction_changed_predicate())
        flipped_items = self._explode_items(changed_rows, labels).filter(
            nw.col("membership").is_in(list(_FLIPS_BY_MEMBERSHIP)), nw.col("label") >= 0
        )
        flips = {membership: flip for membership, (flip, _) in _FLIPS_BY_MEMBERSHIP.items()}
        errors = {membership: error for membership, (_, error) in _FLIPS_BY_MEMBERSHIP.items()}
        flipped_items = operations.map_columns(
            flipped_items,
            flip=ColumnMapping("membership", flips, ""),
            error=ColumnMapping("membership", errors, ""),
            label=operations.build_name_mapping("label", labels),
        )
        flipped_items = flipped_items.select(col.ROW, "name", "flip", "error", "label")
        return changed_rows.join(flipped_items, on=col.ROW)

    @override
    def select_new_errors(self, frame: Frame, labels: list[str]) -> Frame:
        negative_flips = self.select_flips(frame, labels).filter(nw.col("flip") == "broken")
        is_false_negative = nw.col("error") == "miss"
        no_label = nw.lit(NO_LABEL)
        return negative_flips.with_columns(
            label=nw.when(is_false_negative).then("label").otherwise(no_label),
            predicted_label=nw.when(is_false_negative).then(no_label).otherwise("label"),
            is_negative_flip=nw.lit(True),
        )

    @override
    def build_flip_columns(self, errors: list[str], items: list[str]) -> dict[str, Sequence[str]]:
        return {"error": errors, "label": list(map(self.get_item_label, items))}

    def _explode_items(self, frame: Frame, labels: list[str]) -> Frame:
        """Return one row for each item in any of the three sets of each paired row of `frame`.

        The result has `col.ROW`, the item as `name` and as the number `item`, its `membership`, and
        `label`, which is the index of its label in `labels` or -1.
        """
        # Each distinct set is split only once, and its items are numbered to make joins cheap.
        all_cells = nw.concat([frame.select(cell=nw.col(column)) for column in col.JOINT_COLUMNS])
        cells = operations.materialize(all_cells.unique())
        cells = cells.with_columns(text=nw.col("cell").cast(nw.String))
        cell_items = operations.materialize(
            operations.extract_matches(cells, _ITEM_PATTERN).select("cell", "name")
        )
        names = operations.collect_distinct_values(cell_items, "name")
        item_numbers = operations.build_index_mapping("name", names)
        cell_items = operations.materialize(
            operations.map_columns(cell_items, item=item_numbers).drop("name")
        )

        label_indices = {label: index for index, label in enumerate(labels)}
        label_index_by_item = {
            item: label_indices.get(self.get_item_label(name), -1)
            for item, name in enumerate(names)
        }
        row_items = _compute_memberships(frame, cell_items)
        row_items = operations.materialize(
            operations.map_columns(row_items, label=ColumnMapping("item", label_index_by_item, -1))
        )
        return operations.map_columns(row_items, name=operations.build_name_mapping("item", names))


def _compute_memberships(frame: Frame, cell_items: Frame) -> Frame:
    """Return `col.ROW`, `item` and `membership` for each item of each paired row of `frame`.

    `cell_items` has a row for each `cell` and `item`. Most predictions equal the truth, so their
    bits are added to the items of the truth, and only the wrong predictions are expanded.
    """

    def expand_sets(rows: Frame, column: str, membership: nw.Expr) -> Frame:
        cells = rows.select(col.ROW, cell=nw.col(column), membership=membership.cast(nw.Int32))
        return cells.join(cell_items, on="cell").select(col.ROW, "item", "membership")

    is_baseline_correct, is_candidate_correct = build_correctness_predicates()
    truth_membership = _IN_TRUTH + nw.sum_horizontal(
        is_baseline_correct.cast(nw.Int32) * _IN_BASELINE,
        is_candidate_correct.cast(nw.Int32) * _IN_CANDIDATE,
    )
    are_both_correct = truth_membership == _IN_TRUTH + _IN_BASELINE + _IN_CANDIDATE

    partial_memberships = [
        expand_sets(frame.filter(~are_both_correct), col.TRUTH, truth_membership),
        expand_sets(
            frame.filter(~is_baseline_correct), col.BASELINE_PREDICTION, nw.lit(_IN_BASELINE)
        ),
        expand_sets(frame.filter(~is_candidate_correct), col.PREDICTION, nw.lit(_IN_CANDIDATE)),
    ]
    items_of_wrong_rows = (
        nw.concat(partial_memberships)
        .group_by(col.ROW, "item")
        .agg(nw.col("membership").sum())
        .with_columns(nw.col("membership").cast(nw.Int32))
    )
    # A row on which both models are right needs no aggregation.
    items_of_correct_rows = expand_sets(frame.filter(are_both_correct), col.TRUTH, truth_membership)
    return nw.concat([items_of_correct_rows, items_of_wrong_rows])


def _select_membership_bit(bit: int) -> nw.Expr:
    """Return an expression that is 1 where `membership` has `bit` set, and otherwise 0."""
    return (nw.col("membership") // bit % 2).cast(nw.Int32)


def _count_outcomes_by_row(frame: Frame, items: Frame) -> Frame:
    """Count each model's correct and wrong `items` in each paired row of `frame`.

    After `col.ROW`, the columns are the baseline's true positives and its errors (false positives
    plus false negatives), the same two for the candidate, and whether the two predictions differ.
    """
    in_truth = _select_membership_bit(_IN_TRUTH)
    outcomes = {}
    for model, bit in (("baseline", _IN_BASELINE), ("candidate", _IN_CANDIDATE)):
        in_prediction = _select_membership_bit(bit)
        outcomes[f"{model}_true_positives"] = in_truth * in_prediction
        outcomes[f"{model}_errors"] = (in_truth - in_prediction).abs()
    counts = items.select(col.ROW, **outcomes).group_by(col.ROW).agg(nw.col(*outcomes).sum())
    # A row whose three sets are all empty has no items, so the left join gives it nulls.
    rows = frame.select(col.ROW, is_changed=build_prediction_changed_predicate())
    rows = operations.join_left(rows, counts, col.ROW)
    return rows.select(col.ROW, nw.col(*outcomes).fill_null(0), "is_changed")
