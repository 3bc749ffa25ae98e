"""Detection of degenerate runs, whose training has failed.

Such a run inflates the variance between runs, so that no regression would be significant. A run is
compared with the best run of the same model by each class's one-vs-rest Cohen's kappa.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from gate.errors import GateError
from gate.metrics.definitions import METRICS, ClassCounts
from gate.metrics.model_metrics import ModelMetrics
from gate.rules.context import SliceContext
from gate.rules.results import Notice

_MIN_MEAN_KAPPA_RATIO = 1 / 2
"""A run is degenerate if its mean kappa is below this multiple of the best run's."""
_MIN_CLASS_KAPPA_RATIO = 2 / 3
"""It is also degenerate if the upper quartile of its per-class kappa ratios is below this."""
_MIN_KAPPA_GAP = 0.1
"""In both cases its mean kappa must be this much lower: a weak model has smaller gaps by chance."""
_MIN_EXCESS_ERRORS = 10
"""It must also have this many more errors: a small test set has fewer by chance."""


def check_degenerate_runs(overall: SliceContext) -> Iterator[Notice]:
    """Yield a failure for each degenerate candidate run in `overall`, the whole test set.

    Raises:
        GateError: If a baseline run is degenerate, since no candidate can be evaluated against it.
    """
    run_set = overall.counts.run_set
    if run_set is None:
        return
    if overall.comparison:
        reject_degenerate_runs(overall.comparison.baseline, run_set.baseline_names)
    for run_index in _find_degenerate_runs(overall.candidate):
        macro_f1, best_macro_f1 = _compute_macro_f1(overall.candidate, run_index)
        values = frozendict(
            run_name=run_set.candidate_names[run_index],
            macro_f1=macro_f1,
            best_macro_f1=best_macro_f1,
        )
        yield Notice("degenerate_run", "fail", values)


def reject_degenerate_runs(model: ModelMetrics, run_names: Sequence[str]) -> None:
    """Raise `GateError` for the first degenerate run of `model`, naming it from `run_names`."""
    if run_indices := _find_degenerate_runs(model):
        run_index = run_indices[0]
        macro_f1, best_macro_f1 = _compute_macro_f1(model, run_index)
        raise GateError(
            f"a run has collapsed: its macro F1 is {macro_f1:.3f},"
            f" and the best run's {best_macro_f1:.3f}",
            run_names[run_index],
            "it would make any drop look like luck. Leave it out, or train it again",
        )


def _find_degenerate_runs(model: ModelMetrics) -> list[int]:
    """Return the indices of the degenerate runs of `model`."""
    runs = model.runs
    if len(runs) == 1:
        return []
    labels = sorted(model.counts.present_labels)
    kappas_by_run = [
        [_compute_cohen_kappa(run.weighted.get_class_counts(label)) for label in labels]
        for run in runs
    ]
    best_index = max(range(len(runs)), key=lambda index: sum(kappas_by_run[index]))
    best_kappas = kappas_by_run[best_index]

    def is_degenerate(run_index: int) -> bool:
        kappas = kappas_by_run[run_index]
        mean_kappa = fmean(kappas)
        best_mean_kappa = fmean(best_kappas)
        if best_mean_kappa - mean_kappa < _MIN_KAPPA_GAP:
            return False
        if _count_excess_errors(runs[run_index], runs[best_index], labels) < _MIN_EXCESS_ERRORS:
            return False
        if mean_kappa < _MIN_MEAN_KAPPA_RATIO * best_mean_kappa:
            return True
        ratios = sorted(
            kappa / best_kappa
            for kappa, best_kappa in zip(kappas, best_kappas, strict=True)
            if best_kappa > 0
        )
        upper_quartile = ratios[3 * len(ratios) // 4]
        return upper_quartile < _MIN_CLASS_KAPPA_RATIO

    return [run_index for run_index in range(len(runs)) if is_degenerate(run_index)]


def _count_excess_errors(run: ModelMetrics, best_run: ModelMetrics, labels: Sequence[str]) -> int:
    """Return the sum of each class's increases in false negatives and false positives."""
    excess_errors = 0
    for label in labels:
        counts = run.get_class_counts(label)
        best_counts = best_run.get_class_counts(label)
        excess_errors += max(counts.fn - best_counts.fn, 0) + max(counts.fp - best_counts.fp, 0)
    return excess_errors


def _compute_cohen_kappa(counts: ClassCounts) -> float:
    """Return Cohen's kappa for one class against the rest, or 0 if it is undefined.

    kappa = 2 (TP * TN - FP * FN) / ((TP + FP)(FP + TN) + (TP + FN)(FN + TN))
    """
    negative_count = counts.fp + counts.tn
    predicted_negative_count = counts.fn + counts.tn
    denominator = (
        counts.predicted_count * negative_count + counts.support * predicted_negative_count
    )
    if not denominator:
        return 0
    return float(2 * (counts.tp * counts.tn - counts.fp * counts.fn) / denominator)


def _compute_macro_f1(model: ModelMetrics, run_index: int) -> tuple[float, float]:
    """Return the macro F1 of the run of `model` at `run_index`, and the highest of any run."""
    values = [float(run.compute_value(METRICS["macro_f1"]) or 0) for run in model.runs]
    return values[run_index], max(values)
