"""Alternative interpretations of unpaired counts, for a sensitivity analysis of the verdict.

Counts can be ambiguous in two ways. A confusion matrix may not say which axis is the truth, and
in a test set that has grown, it may be unknown which errors are on the original examples. A pass
is reported only if it also holds under the alternative.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from gate.comparison.alignment import align_pair
from gate.comparison.model import AlignedPair, PairedRuns, UnpairedRuns
from gate.comparison.run_pairs import AlignedRuns
from gate.dataframe import col
from gate.errors import Diagnostic, GateError
from gate.io.runs import AggregatedRun, PredictionTable, Run
from gate.metrics.counts import ModelCounts, compute_marginal_counts
from gate.metrics.markers import NO_LABEL
from gate.policy.model import Policy


def generate_alternative_interpretations(
    aligned_runs: AlignedRuns, policy: Policy
) -> Iterator[tuple[AlignedRuns, Diagnostic]]:
    """Yield each other interpretation of `aligned_runs` that is consistent with `policy`.

    Each comes with the error to report if it gives a worse verdict. Paired rows are unambiguous,
    and yield nothing.
    """
    pairs = [pair for pair in aligned_runs.pairs if isinstance(pair, UnpairedRuns)]
    if len(pairs) < len(aligned_runs.pairs):
        return

    names_with_assumed_axis = [
        run.metadata.name
        for pair in pairs
        for run in (pair.candidate, pair.baseline)
        if run is not None and run.metadata.is_axis_assumed
    ]
    if names_with_assumed_axis and (transposed_pairs := _transpose_pairs(pairs, policy)):
        diagnostic = Diagnostic(
            "the matrix does not name its axes, and it would fail if its columns are the truth",
            names_with_assumed_axis[0],
            "set `input.truth_axis` to `rows` or `columns`, or give --truth-axis",
        )
        yield aligned_runs._replace(pairs=transposed_pairs), diagnostic

    baseline, candidate, shared_candidate = pairs[0]
    if baseline is None or shared_candidate is not None:
        return
    if baseline.counts[None].example_count < candidate.counts[None].example_count:
        worst_case_pairs = [_impute_shared_candidate(pair, baseline) for pair in pairs]
        diagnostic = Diagnostic(
            "the test set has grown, and the new examples may hide a drop on the old ones",
            candidate.metadata.name,
            "give prediction tables with ids, or evaluate the baseline on the grown test set too",
        )
        yield aligned_runs._replace(pairs=worst_case_pairs), diagnostic


def can_improve_pairing(baseline: Run | None, aligned: AlignedPair) -> bool:
    """Return whether ids could tie the rows of `baseline` to the candidate's better than `aligned`.

    That requires a baseline with a row for each example. Its rows must also be either unpaired,
    or paired only by position although the baseline has ids.
    """
    if not isinstance(baseline, PredictionTable) or col.COUNT in baseline.roles:
        return False
    if isinstance(aligned, PairedRuns):
        return aligned.pairing == "position" and col.ID in baseline.roles
    return True


def _transpose_pairs(pairs: Sequence[UnpairedRuns], policy: Policy) -> list[AlignedPair] | None:
    """Return `pairs` with each ambiguous matrix transposed, or None if the data rules that out."""
    # Only a prediction can be an abstention, so its presence determines the axes.
    labels = (label for pair in pairs for label in pair.candidate.counts[None].classes)
    if not policy.vocabulary.abstain.isdisjoint(labels):
        return None
    try:
        return [
            align_pair(
                None if pair.baseline is None else _transpose_if_ambiguous(pair.baseline),
                _transpose_if_ambiguous(pair.candidate),
                policy,
            )
            for pair in pairs
        ]
    except GateError:
        # The transposed supports differ between the models, which also determines the axes.
        return None


def _transpose_if_ambiguous(run: AggregatedRun) -> AggregatedRun:
    if not run.metadata.is_axis_assumed:
        return run
    matrix = {
        (prediction, truth): count for (truth, prediction), count in run.counts[None].matrix.items()
    }
    return run._replace(counts={None: ModelCounts.from_matrix(matrix)})


def _impute_shared_candidate(pair: UnpairedRuns, baseline: AggregatedRun) -> UnpairedRuns:
    """Return `pair` with the candidate's worst-case counts on the examples of `baseline`."""
    worst_case_counts = {
        data_slice: _compute_worst_case_counts(pair.candidate.counts[data_slice], baseline_counts)
        for data_slice, baseline_counts in baseline.counts.items()
    }
    return pair._replace(shared_candidate=pair.candidate._replace(counts=worst_case_counts))


def _compute_worst_case_counts(candidate: ModelCounts, baseline: ModelCounts) -> ModelCounts:
    """Return the counts of `candidate` on the baseline's examples, if its errors fall on those.

    Each class's original support is filled with the candidate's errors first, and then with its
    correct predictions.
    """
    remaining_supports = compute_marginal_counts(baseline.matrix)
    if candidate.exact_match_label:
        # For sets of labels, no support limits the false positives, so all of them are kept.
        remaining_supports[NO_LABEL] = compute_marginal_counts(candidate.matrix)[NO_LABEL]

    matrix = Counter[tuple[str, str]]()
    errors_first = sorted(candidate.matrix, key=lambda cell: (cell[0] == cell[1], cell))
    for truth, prediction in errors_first:
        count = min(candidate.matrix[truth, prediction], remaining_supports[truth])
        remaining_supports[truth] -= count
        if count > 0:
            matrix[truth, prediction] = count

    weighted = None
    if candidate.weighted and baseline.weighted:
        weighted = _compute_worst_case_counts(candidate.weighted, baseline.weighted)
    return ModelCounts.from_matrix(matrix)._replace(
        weighted=weighted, sampling_units=candidate.sampling_units
    )
