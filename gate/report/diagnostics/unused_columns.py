"""Analyze the input columns that the policy gives no role, such as a language or a text.

The analysis searches these columns for slices that regressed, and for clusters of errors that
suggest a missing group column. It yields only warnings, so it cannot fail a check.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.comparison.model import AlignedPair, PairedRuns
from gate.comparison.slice_search.results import DiscoveredSlice
from gate.io.columns.names import find_columns_by_name
from gate.io.runs import PredictionTable, Run
from gate.policy.model import Policy
from gate.rules.results import Notice
from gate.text import normalize_text
lazy from gate.comparison.slice_search.clustering import find_clustering_columns
lazy from gate.comparison.slice_search.features import FeatureTable, load_feature_table
lazy from gate.comparison.slice_search.search import search_slices, select_searchable_columns


class UnusedColumnAnalysis(NamedTuple):
    """The slices that the search found, and the warnings to add to the report."""

    discovered_slices: Sequence[DiscoveredSlice] = ()
    notices: Sequence[Notice] = ()


def analyze_unused_columns(
    aligned: AlignedPair, candidate_run: Run, policy: Policy
) -> UnusedColumnAnalysis:
    """Analyze the unused columns of `candidate_run` and of its ground-truth table.

    The search for slices needs paired rows in `aligned`. The test for clusters runs only if
    `policy` uses statistical evidence. The columns are not loaded unless one of the two applies.
    """
    if not isinstance(candidate_run, PredictionTable):
        return UnusedColumnAnalysis()
    tables = _list_input_tables(candidate_run)
    if not any(table.columns.unassigned_columns or table.slice_columns for table in tables):
        return UnusedColumnAnalysis(notices=list(_check_search_columns(candidate_run, policy)))

    search_config = policy.slice_config.search
    is_pre_counted = "count" in candidate_run.roles
    if not isinstance(aligned, PairedRuns) or not search_config.is_enabled or is_pre_counted:
        if not policy.uses_statistical_evidence:
            return UnusedColumnAnalysis()
        features = load_feature_table(candidate_run, search_config)
        return UnusedColumnAnalysis(notices=list(_check_error_clusters(features, policy)))

    features = load_feature_table(aligned, search_config)
    discovered_slices = search_slices(features, select_searchable_columns(features, policy), policy)
    notices = [
        *(
            Notice("discovered_slice", "warn", frozendict(discovered_slice=discovered))
            for discovered in discovered_slices
        ),
        *_check_error_clusters(features, policy),
        *_check_search_columns(candidate_run, policy),
    ]
    return UnusedColumnAnalysis(discovered_slices, notices)


def _list_input_tables(run: PredictionTable) -> list[PredictionTable]:
    """Return `run`, and its ground-truth table if that is a separate input."""
    return [run, run.ground_truth] if run.ground_truth else [run]


def _check_error_clusters(features: FeatureTable, policy: Policy) -> Iterator[Notice]:
    """Yield a warning for each column whose values suggest that the rows are not independent."""
    if not policy.uses_statistical_evidence:
        return
    for name in find_clustering_columns(features, policy.slice_config.columns):
        yield Notice("clustered_errors", "warn", frozendict(column=name))


def _check_search_columns(run: PredictionTable, policy: Policy) -> Iterator[Notice]:
    """Yield a warning if `run` lacks any column that `slices.search.columns` lists."""
    headers = [
        normalize_text(header)
        for input_table in _list_input_tables(run)
        for header in input_table.table.header
    ]
    missing_columns = [
        name
        for name in policy.slice_config.search.columns
        if not find_columns_by_name(headers, name)
    ]
    if missing_columns:
        yield Notice("missing_search_columns", "warn", frozendict(columns=tuple(missing_columns)))
