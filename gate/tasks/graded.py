"""The task in which each item passes or fails, and belongs to one capability, such as a subject.

It is counted as single-label classification, with the capability as the truth. The prediction is
the capability for an item that passes, and `NO_PREDICTION` for one that fails. The pass rate of a
capability is therefore its recall.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import override

lazy import narwhals as nw

from gate.dataframe import col, operations
from gate.dataframe.conversion import parse_number
from gate.dataframe.number_formats import NumberFormat, infer_number_format
from gate.dataframe.operations import ColumnMapping, Frame
from gate.errors import GateError
from gate.metrics.markers import NO_PREDICTION
from gate.tasks.base import LabelColumn, NormalizedColumn, ParsedColumn
from gate.tasks.single_label import SingleLabel
from gate.tasks.vocabulary import Vocabulary
from gate.text import quote_value

_PASSED = "(passed)"
"""The prediction of a passing item until its capability is known, which may take a join."""

_PASSING_GRADES = frozenset({"true", "pass", "passed", "yes", "correct"})
_FAILING_GRADES = frozenset({"false", "fail", "failed", "no", "incorrect"})

_ERROR_GRADES = frozenset({"", "error", "nan", "null", "none"})
"""The grades of an item whose evaluation errored. Such an item fails."""


class Graded(SingleLabel):
    """Evaluation by pass or fail grades, in which the prediction column holds the grade."""

    name = "graded"
    unsupported_inputs = frozenset({"matrix", "sets", "scores", "answers", "spans"})
    class_metrics = ("pass_rate",)
    column_names = frozendict(
        truth=("capability", "category", "subject", "task"),
        prediction=("grade", "correct", "is_correct", "passed", "pass", "success"),
    )
    score_semantics = None

    @override
    def extract_labels(self, cell: str) -> Sequence[str]:
        """Return no labels, because `cell` may be a grade."""
        return ()

    @override
    def parse_column(
        self, column: LabelColumn, separator: str | None, vocabulary: Vocabulary | None
    ) -> ParsedColumn:
        parsed = super().parse_column(column, separator, vocabulary)
        if column.role == col.TRUTH:
            return parsed
        number_format = infer_number_format(parsed.raw_labels, "the grades", column.source_name)
        predictions_by_grade = {
            grade: _PASSED if _is_passing_grade(grade, column, number_format) else NO_PREDICTION
            for grade in parsed.raw_labels
        }
        return ParsedColumn(column.frame, raw_labels=(), task_state=predictions_by_grade)

    @override
    def normalize_labels(
        self, column: LabelColumn, parsed: ParsedColumn, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        if column.role == col.TRUTH:
            return super().normalize_labels(column, parsed, vocabulary)
        predictions = ColumnMapping(column.role, parsed.task_state, "")
        return NormalizedColumn(operations.map_columns(column.frame, prediction=predictions))

    @override
    def finalize_predictions(
        self, source_name: str, frame: Frame, vocabulary: Vocabulary
    ) -> NormalizedColumn:
        """Replace the prediction of each passing item by its capability."""
        grade = nw.col(col.PREDICTION)
        prediction = nw.when(grade == _PASSED).then(col.TRUTH).otherwise(grade)
        return NormalizedColumn(operations.materialize(frame.with_columns(prediction=prediction)))

    @override
    def serialize_prediction(self, cell: str, vocabulary: Vocabulary) -> str:
        """Return "pass" or "fail", which read back the same under any pass mark."""
        return "fail" if cell == NO_PREDICTION else "pass"


@cache
def parse_pass_mark(pass_mark: str) -> tuple[Decimal, Decimal]:
    """Return the lowest passing grade and the maximum grade of a `pass_mark` such as "4 of 5".

    The maximum defaults to 1. It guards against grades on a larger scale, which would all pass.

    Raises:
        GateError: If either is not a number, or the lowest passing grade exceeds the maximum.
    """
    min_text, _, max_text = pass_mark.partition(" of ")
    min_passing_grade = parse_number(min_text)
    max_grade = parse_number(max_text or "1")
    if min_passing_grade is None or max_grade is None or min_passing_grade > max_grade:
        raise GateError(
            "the pass mark must be a number up to 1, or like '4 of 5',"
            f" not {quote_value(pass_mark)}",
            hint="after `of` comes the best grade that the grader can give",
        )
    return min_passing_grade, max_grade


def _is_passing_grade(grade: str, column: LabelColumn, number_format: NumberFormat) -> bool:
    """Return whether `grade`, a cell of `column` in `number_format`, passes.

    Raises:
        GateError: If that is unclear.
    """
    keyword = grade.strip().lower()
    if keyword in _PASSING_GRADES:
        return True
    if keyword in _FAILING_GRADES or keyword in _ERROR_GRADES:
        return False

    number = number_format.parse(grade)
    if number is None:
        hint = "write 1 or 0, or true or false"
    elif column.pass_mark is not None:
        min_passing_grade, max_grade = parse_pass_mark(column.pass_mark)
        if number <= max_grade:
            return number >= min_passing_grade
        hint = f"the pass mark is for grades up to {max_grade}: has their scale changed?"
    elif number in (0, 1):
        return number == 1
    else:
        hint = "give the least that passes, like '4 of 5', as --pass-mark or `input.pass_mark`"
    message = f"the grade {quote_value(grade)} is neither a pass nor a fail"
    raise GateError(message, column.format_cell_location(grade), hint)
