"""The evidence modes, which revise the results of limits to allow for sampling error.

- `observed` leaves a result unchanged.
- `significant` turns a violation into a warning unless it is statistically significant.
- `proven` turns a pass into `inconclusive` unless the confidence bound also satisfies the limit.

A *family* is the set of checks that one written `significant` limit produces for all its classes
and slices. Holm's correction controls the family-wise error rate at alpha = 1 - confidence.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache

from gate.rules.context import SliceContexts
from gate.rules.estimate import Estimate
from gate.rules.results import CheckResult, LimitResult, select_limit_results
from gate.stats.multiple_testing import apply_holm_correction, count_testable_hypotheses
lazy from gate.stats.significance import compute_min_attainable_p_value, count_min_discordant_pairs

type _FamilyKey = tuple[object, ...]
"""The value of `Limit.family`."""


def apply_evidence_modes[Result: CheckResult](
    checks: Sequence[Result], confidence: Fraction
) -> list[Result | LimitResult]:
    """Return `checks`, in the same order, each revised by the evidence mode of its limit.

    `confidence` sets the significance level of each family. A check without an estimate is
    unchanged.
    """
    revised_checks: list[Result | LimitResult] = list(checks)
    limit_results = {
        index: check for index, check in enumerate(checks) if isinstance(check, LimitResult)
    }
    for index, check in limit_results.items():
        if check.limit.evidence != "proven" or check.estimate is None:
            continue
        if not check.is_violated and not check.estimate.is_proven():
            revised_checks[index] = replace(
                check, status="inconclusive" if check.limit.severity == "fail" else "warn"
            )

    for family in _group_by_family(checks).values():
        violations = {
            index: estimate
            for index, estimate in family.items()
            if limit_results[index].is_violated
        }
        significant_indices = _select_significant(violations, family.values(), confidence)
        for index in violations.keys() - significant_indices:
            check = limit_results[index]
            if check.status == "fail" and family[index].has_too_few_groups:
                revised_checks[index] = replace(check, status="inconclusive")
            else:
                revised_checks[index] = replace(check, status="warn", is_not_significant=True)
    return revised_checks


def count_checks_by_family(checks: Iterable[CheckResult]) -> Counter[_FamilyKey]:
    """Return the size of each family in `checks`, counting only checks that have an estimate."""
    return Counter({key: len(family) for key, family in _group_by_family(checks).items()})


def find_drop_needing_paired_rows(
    checks: Sequence[CheckResult], contexts: SliceContexts
) -> LimitResult | None:
    """Return the first of `checks` whose drop is not significant, but could be if rows were paired.

    The most favourable case for a paired test is that no flips cancel out, so that the net change
    in the counts of `contexts` is the number of discordant pairs. The resulting sign test is
    compared with the Bonferroni level of the check's family. Returns None if no drop reaches it.
    """
    family_sizes = count_checks_by_family(checks)
    for check in select_limit_results(checks):
        limit = check.limit
        if not check.is_not_significant:
            continue
        if not limit.is_delta or limit.severity != "fail":
            continue
        context = contexts[check.slice]
        assert context.comparison is not None
        alpha = (1 - context.policy.confidence) / family_sizes[limit.family]
        discordant_pair_count = max(
            count_min_discordant_pairs(limit.metric_definition, check.target, pair)
            for pair in context.comparison.run_pairs
        )
        paired_p_value = compute_min_attainable_p_value(discordant_pair_count)
        seed_p_value = check.estimate.seed_p_value if check.estimate else 0
        if max(paired_p_value, seed_p_value) <= alpha:
            return check
    return None


def find_largest_borderline_drop(
    checks: Sequence[CheckResult], confidence: Fraction
) -> LimitResult | None:
    """Return the largest drop in `checks` that is significant only under a weaker correction.

    That correction divides alpha = 1 - `confidence` only among the checks with enough discordant
    pairs to reach significance (Tarone's correction), and leaves the seed p-value uncorrected.
    Returns None if there is no such drop.
    """
    alpha = float(1 - confidence)
    families = _group_by_family(checks)

    @cache
    def count_testable_checks(family_key: _FamilyKey) -> int:
        min_p_values = [_get_min_p_value(estimate) for estimate in families[family_key].values()]
        return count_testable_hypotheses(min_p_values, alpha)

    def is_borderline(check: LimitResult) -> bool:
        limit, estimate = check.limit, check.estimate
        if not check.is_not_significant or estimate is None:
            return False
        if not limit.requires_baseline or limit.severity != "fail":
            return False
        return (
            estimate.sampling_p_value <= alpha / count_testable_checks(limit.family)
            and estimate.seed_p_value <= alpha
        )

    return max(
        filter(is_borderline, select_limit_results(checks)),
        key=lambda check: abs(float(check.baseline or 0) - float(check.candidate or 0)),
        default=None,
    )


def _group_by_family(checks: Iterable[CheckResult]) -> dict[_FamilyKey, dict[int, Estimate]]:
    """Return the estimates of the `significant` checks, by family and then by index in `checks`."""
    families: defaultdict[_FamilyKey, dict[int, Estimate]] = defaultdict(dict)
    for index, check in enumerate(checks):
        if (
            isinstance(check, LimitResult)
            and check.estimate
            and check.limit.evidence == "significant"
        ):
            families[check.limit.family][index] = check.estimate
    return families


def _select_significant(
    violations: Mapping[int, Estimate], family: Collection[Estimate], confidence: Fraction
) -> set[int]:
    """Return the keys of the `violations` that both the sampling test and the seed test reject.

    Each test has Holm's correction over `family`. The sampling test excludes from the family the
    checks that could never reach significance (Tarone's correction).
    """
    if not violations:
        return set()
    alpha = float(1 - confidence)
    min_p_values = [estimate.min_attainable_p_value for estimate in family]
    testable_count = count_testable_hypotheses(min_p_values, alpha)
    sampling_p_values = {index: estimate.sampling_p_value for index, estimate in violations.items()}
    seed_p_values = {index: estimate.seed_p_value for index, estimate in violations.items()}
    rejected_by_sampling = apply_holm_correction(sampling_p_values, testable_count, alpha)
    rejected_by_seed = apply_holm_correction(seed_p_values, len(family), alpha)
    return rejected_by_sampling & rejected_by_seed


def _get_min_p_value(estimate: Estimate) -> float:
    """Return the smallest p-value that `estimate` could have, even with one run. 0 if unknown."""
    if min_p_value := estimate.min_attainable_p_value:
        return min_p_value
    discordant_pair_count = estimate.discordant_pair_count
    if discordant_pair_count is None:
        return 0
    return compute_min_attainable_p_value(discordant_pair_count)
