"""Find what `gate init` warns about: assumptions, and data that would weaken the new policy."""

from collections.abc import Iterator, Sequence

from gate.comparison.run_pairs import get_run_names
from gate.comparison.slice_search.clustering import find_clustering_columns
from gate.comparison.slice_search.features import load_feature_table
from gate.errors import Diagnostic
from gate.io.runs import ModelRuns, PredictionTable, Run
from gate.metrics.definitions import RECALL, Target
from gate.metrics.model_metrics import ModelMetrics
from gate.policy.model import Policy
from gate.rules.capability import detect_capability_failure
from gate.text import format_list, quote_shell_argument, quote_value


def find_init_warnings(
    runs: ModelRuns, metrics: ModelMetrics, draft_policy: Policy, policy: Policy
) -> list[Diagnostic]:
    """Return the warnings of `gate init`, in the order in which to print them.

    Args:
        runs: The runs from which the policy was inferred.
        metrics: The metrics of `runs`.
        draft_policy: The inferred settings, without limits.
        policy: The policy as it is written to the file.
    """
    return [
        *_find_input_assumptions(runs),
        *_find_labels_without_support(metrics, draft_policy),
        *_find_classes_lost_by_one_run(metrics, get_run_names(runs), policy),
        *_find_possible_group_columns(runs[0], policy),
    ]


def _find_input_assumptions(runs: ModelRuns) -> Iterator[Diagnostic]:
    """Yield a warning for unknown predictions, and one for a matrix whose axes were assumed."""
    unknown_predictions = dict.fromkeys(
        prediction for run in runs for prediction in run.metadata.unknown_predictions
    )
    if unknown_predictions:
        yield Diagnostic(
            f"some predictions are not among the true labels: {format_list(unknown_predictions)}",
            hint=(
                "they count as misses; if one is a class or a misspelling,"
                " see `labels` and `aliases`"
            ),
        )
    if any(run.metadata.is_axis_assumed for run in runs):
        yield Diagnostic(
            "the matrix does not name its axes, so its rows are taken as the truth",
            hint="if its columns are the truth, run init again with --truth-axis columns",
        )


def _find_labels_without_support(metrics: ModelMetrics, policy: Policy) -> Iterator[Diagnostic]:
    """Yield a warning for each label that is the true label of no example.

    In an unlabelled test set, the model's predictions stand for the true labels.
    """
    for label in metrics.config.labels:
        if metrics.get_class_counts(label).support:
            continue
        if policy.is_unlabelled:
            hint = "its loss would not show: add inputs of this class"
            yield Diagnostic(f"no input brings out the class {quote_value(label)}", hint=hint)
        else:
            hint = "if it is a misspelling, fix it where it is written and run init again"
            yield Diagnostic(f"the label {quote_value(label)} is never a truth", hint=hint)


def _find_classes_lost_by_one_run(
    metrics: ModelMetrics, run_names: Sequence[str], policy: Policy
) -> Iterator[Diagnostic]:
    """Yield a warning for each class that the worst run has lost, compared with the best run.

    The minimums of a class follow its worst run, so such a run weakens them. Classes whose mean
    recall is below the policy's `capability.min_recall` are skipped.
    """
    for label in metrics.config.labels:
        mean_recall = metrics.compute_value(RECALL, Target(label)) or 0
        if mean_recall < policy.capability.min_recall:
            continue
        counts_by_run = [run.get_class_counts(label) for run in metrics.runs]
        # The counts are tuples, and so are ordered by their first field, the true positives.
        worst_counts = min(counts_by_run)
        best_counts = max(counts_by_run)
        if detect_capability_failure(best_counts, worst_counts, policy.capability) == "missed":
            message = (
                f"this run finds {worst_counts.tp:,} of class {quote_value(label)},"
                f" and another {best_counts.tp:,}"
            )
            hint = "the class's floors follow its worst run: leave that out, or train it again"
            yield Diagnostic(message, run_names[counts_by_run.index(worst_counts)], hint)


def _find_possible_group_columns(run: Run, policy: Policy) -> Iterator[Diagnostic]:
    """Yield a warning for each column along which errors cluster, as in dependent rows."""
    if not isinstance(run, PredictionTable):
        return
    feature_table = load_feature_table(run, policy.slice_config.search)
    for column_name in find_clustering_columns(feature_table):
        hint = (
            "if its rows share a patient, a document or a prompt, run init again with"
            f" --group-column {quote_shell_argument(column_name)}"
        )
        yield Diagnostic(f"errors cluster along the column {quote_value(column_name)}", hint=hint)
