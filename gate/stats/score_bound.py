"""Confidence bounds on any smooth function of multinomial counts, by inverting a score test.

"Score" refers to the score (Pearson chi-squared) test here, not to a model's scores.

A bound is the statistic's value on the least favourable table of expected counts that the test
does not reject. Let n_i be the count of cell i and g_i the statistic's partial derivative for it.
Let g* be the largest derivative for an upper bound, or the smallest for a lower bound, and
u_i = -g_i / g*. With the statistic linearised, the least favourable table is

    m_i = n_i / (1 + t u_i),

where the *tilt* t, with 0 <= t < 1, makes Pearson's statistic equal the critical value:

    sum((n_i - m_i)^2 / m_i) = sum(n_i (t u_i)^2 / (1 + t u_i)) = z^2.

If the cells with the derivative g* are empty, the sum can stay below z^2 for all t. The remainder
is then assigned to these cells, because an empty cell contributes m_i to Pearson's statistic. This
allows for errors that a small test set does not happen to contain.

For one proportion this is the Wilson bound, and for a difference of paired proportions it is
Tango's bound. The coverage is approximate.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from gate.metrics.gradients import Statistic

type BoundFunction = Callable[[float, float], float]
"""A function (z_score, scale) that returns a one-sided confidence bound.

The confidence level is Phi(|z_score|). A negative `z_score` selects the lower bound, and a positive
one the upper bound. `scale` multiplies the sample size, at the observed proportions.
"""

_TIED_DERIVATIVE_RATIO = 0.999
"""A cell is tied for least favourable if g_i / g* exceeds this value."""

_MAX_TILT = 1 - 1e-12
_MAX_INITIAL_TILT = 0.5
_MAX_NEWTON_ITERATIONS = 100
_RELATIVE_TOLERANCE = 1e-9


def build_score_bound(
    statistic: Statistic, counts: Sequence[int], gradient: Sequence[float], observed_value: float
) -> BoundFunction:
    """Return the score confidence bounds on `statistic`, as the module docstring defines them.

    Args:
        statistic: A function of the cell counts. Multiplying all counts by one factor must not
            change its value.
        counts: The observed count of each cell, including the empty cells that could occur.
        gradient: The partial derivative of `statistic` for each cell, at `counts`.
        observed_value: The value of `statistic` at `counts`. The interval always contains it.
    """
    # Cells with equal derivatives are tilted by the same factor, so they are solved as one.
    counts_by_derivative: defaultdict[float, float] = defaultdict(int)
    for count, derivative in zip(counts, gradient, strict=True):
        counts_by_derivative[derivative] += count

    def compute_bound(z_score: float, scale: float) -> float:
        select_extreme = max if z_score > 0 else min
        extreme_derivative = select_extreme(counts_by_derivative)
        if extreme_derivative * z_score <= 0:  # No cell moves the statistic in this direction.
            return observed_value

        cells = [
            (count * scale, -derivative / extreme_derivative)
            for derivative, count in counts_by_derivative.items()
            if count and derivative
        ]
        tilt, remainder = _solve_tilt(cells, z_score * z_score)
        factors = {
            derivative: scale / (1 - tilt * (derivative / extreme_derivative))
            for derivative in counts_by_derivative
        }
        tilted_counts = [
            count * factors[derivative] for count, derivative in zip(counts, gradient, strict=True)
        ]

        # The remainder goes to one least favourable cell. A class's value saturates, however, so
        # dividing the remainder among tied cells can move the statistic further.
        allocations = [[gradient.index(extreme_derivative)]]
        if remainder:
            tied_indices = [
                index
                for index, derivative in enumerate(gradient)
                if derivative / extreme_derivative > _TIED_DERIVATIVE_RATIO
            ]
            if len(tied_indices) > 1:
                allocations.append(tied_indices)
        values = [observed_value]
        for indices in allocations:
            expected_counts = list(tilted_counts)
            for index in indices:
                expected_counts[index] += remainder / len(indices)
            values.append(float(statistic(expected_counts)))
        return select_extreme(values)

    return compute_bound


def _solve_tilt(cells: Sequence[tuple[float, float]], critical_value: float) -> tuple[float, float]:
    """Return the largest tilt t < 1 with sum(n (t u)^2 / (1 + t u)) <= `critical_value`.

    `cells` are the pairs (n, u). The second result is the remainder, `critical_value` minus that
    sum. The root is found by Newton's method, with bisection when a step leaves the bracket.
    """

    def compute_chi_squared(t: float) -> float:
        return t * t * sum(n * u * u / (1 + t * u) for n, u in cells)

    max_chi_squared = compute_chi_squared(_MAX_TILT)
    if max_chi_squared <= critical_value:
        return _MAX_TILT, critical_value - max_chi_squared

    lower = 0.0
    upper = _MAX_TILT
    # For a small t, the sum is approximately t^2 sum(n u^2).
    t = min((critical_value / sum(n * u * u for n, u in cells)) ** 0.5, _MAX_INITIAL_TILT)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        excess = compute_chi_squared(t) - critical_value
        if abs(excess) < _RELATIVE_TOLERANCE * critical_value:
            break
        if excess > 0:
            upper = t
        else:
            lower = t
        t -= excess / sum(n * t * u * u * (2 + t * u) / (1 + t * u) ** 2 for n, u in cells)
        if not lower < t < upper:
            t = (lower + upper) / 2
    return t, 0.0
