"""The normal, binomial, beta and Student's t distributions, and the Clopper-Pearson bound.

They are implemented here because importing SciPy would slow down every check.

For Student's t with v degrees of freedom, P(|T| > t) = I_x(v / 2, 1 / 2) at x = v / (v + t^2),
where I is the regularised incomplete beta function.
"""

from functools import lru_cache
from math import comb, copysign, erfc, exp, lgamma, log, log1p, sqrt

_MAX_DEGREES_OF_FREEDOM = 1e4
"""With more degrees of freedom, the t distribution is treated as the standard normal."""


_MIN_Z_SCORE = 1e-3
"""A z-score of smaller magnitude is not converted."""


_NORMAL_APPROXIMATION_THRESHOLD = 1e5
"""Above this count, a normal approximation to the binomial is as accurate and much faster."""

_MAX_TRIAL_COUNT = 1e9
"""Above this count, differences between values of `lgamma` lose too many significant digits."""

_MIN_PROBABILITY = 1e-300
"""Prevents underflow to 0. With very few groups, a t quantile is used as an extreme z-score."""

_MAX_EXPONENT = 700
"""Keeps `exp` from overflowing."""

_MAX_NEWTON_ITERATIONS = 100
_QUANTILE_TOLERANCE = 1e-7
_MAX_CONTINUED_FRACTION_ITERATIONS = 10_000
_CONTINUED_FRACTION_TOLERANCE = 1e-12


@lru_cache(maxsize=1 << 16)
def compute_clopper_pearson_bound(successes: float, failures: float, z_score: float) -> float:
    """Return a one-sided Clopper-Pearson confidence bound on a binomial proportion.

    With s `successes`, f `failures` and alpha = Phi(-|`z_score`|), the bound is

        the alpha quantile of Beta(s, f + 1)        if z_score < 0 (the lower bound),
        the 1 - alpha quantile of Beta(s + 1, f)    otherwise (the upper bound).

    The counts may be fractional, but not both 0. If both exceed 1e5, the result is the Wilson
    score bound instead.
    """
    trials = successes + failures
    if successes > failures:
        return 1 - compute_clopper_pearson_bound(failures, successes, -z_score)
    if successes > _NORMAL_APPROXIMATION_THRESHOLD:
        return _compute_wilson_bound(successes, failures, z_score)
    if trials > _MAX_TRIAL_COUNT:
        # In the Poisson limit, the bound on the number of successes does not depend on `trials`.
        bound = compute_clopper_pearson_bound(successes, _MAX_TRIAL_COUNT - successes, z_score)
        return bound * _MAX_TRIAL_COUNT / trials
    alpha = max(erfc(abs(z_score) / sqrt(2)) / 2, _MIN_PROBABILITY)
    if z_score < 0:
        return compute_beta_quantile(alpha, successes, failures + 1) if successes else 0.0
    return 1 - compute_beta_quantile(alpha, failures, successes + 1)


def _compute_wilson_bound(successes: float, failures: float, z_score: float) -> float:
    """Return the Wilson score bound (s + z^2/2 + z sqrt(s f / n + z^2/4)) / (n + z^2)."""
    trials = successes + failures
    z_squared = z_score * z_score
    margin = z_score * sqrt(successes * failures / trials + z_squared / 4)
    return (successes + z_squared / 2 + margin) / (trials + z_squared)


def compute_normal_cdf(value: float, variance: float) -> float:
    """Return P(X <= `value`) for a normal X with mean 0 and `variance`.

    If `variance` is not positive, X is the constant 0.
    """
    if variance > 0:
        return erfc(-value / sqrt(2 * variance)) / 2
    return 1.0 if value >= 0 else 0.0


def compute_binomial_pmf(successes: int, trials: int) -> float:
    """Return P(X = `successes`) for X ~ Binomial(`trials`, 1/2)."""
    return comb(trials, successes) / (1 << trials)


def compute_binomial_cdf(successes: float, trials: float) -> float:
    """Return P(X <= `successes`) for X ~ Binomial(`trials`, 1/2).

    For k successes in n trials, this is the regularised incomplete beta function
    I_{1/2}(n - k, k + 1). Above 1e5 trials, it is the normal approximation with a continuity
    correction.
    """
    if successes < 0:
        return 0.0
    if successes >= trials:
        return 1.0
    if 2 * successes >= trials:
        return 1 - compute_binomial_cdf(trials - successes - 1, trials)
    if trials > _NORMAL_APPROXIMATION_THRESHOLD:
        return erfc((trials - 2 * successes - 1) / sqrt(2 * trials)) / 2
    if successes == 0:
        # This case must have no rounding error, because it can equal an alpha such as 1/32.
        return float(0.5**trials)
    return compute_beta_cdf(0.5, trials - successes, successes + 1)


def compute_beta_cdf(x: float, a: float, b: float) -> float:
    """Return P(X <= `x`) for X ~ Beta(`a`, `b`).

    This is the regularised incomplete beta function I_x(a, b) = x^a (1 - x)^b C / (a B(a, b)),
    where B is the beta function and C is the continued fraction of DLMF 8.17.22.
    """
    if x <= 0:
        return 0
    if x > (a + 1) / (a + b + 2):  # The continued fraction converges slowly in this range.
        return 1 - compute_beta_cdf(1 - x, b, a)
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    return exp(a * log(x) + b * log1p(-x) - log_beta) * _evaluate_continued_fraction(x, a, b) / a


def compute_beta_quantile(probability: float, a: float, b: float) -> float:
    """Return the x with P(X <= x) = `probability` for X ~ Beta(`a`, `b`), but at least 1e-300.

    It applies Newton's method to log I_x(a, b) as a function of log x, starting at the mean. That
    function is concave for b >= 1. Its derivative is a / ((1 - x) C), with C as in
    `compute_beta_cdf`.
    """
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    x = a / (a + b)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        continued_fraction = _evaluate_continued_fraction(x, a, b)
        log_cdf = a * log(x) + b * log1p(-x) - log_beta + log(continued_fraction / a)
        step = (log_cdf - log(probability)) * continued_fraction * (1 - x) / a
        # A step covers at most half of the distance to 1.
        x = min(x * exp(min(-step, _MAX_EXPONENT)), (x + 1) / 2)
        if x < _MIN_PROBABILITY:
            return _MIN_PROBABILITY
        if abs(step) < _QUANTILE_TOLERANCE * (1 - x):
            break
    return x


def _evaluate_continued_fraction(x: float, a: float, b: float) -> float:
    """Return the continued fraction of I_x(a, b) in DLMF 8.17.22, by Lentz's method.

    It is 1 / (1 + d_1 / (1 + d_2 / (1 + ...))). Iteration m applies d_{2m} and d_{2m+1}. The two
    ratios are those of the numerators, and inversely the denominators, of successive convergents.
    """
    numerator_ratio = 1.0
    denominator_ratio = 1 / (1 - (a + b) * x / (a + 1))
    value = denominator_ratio
    for m in range(1, _MAX_CONTINUED_FRACTION_ITERATIONS):
        even_coefficient = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd_coefficient = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for coefficient in (even_coefficient, odd_coefficient):
            denominator_ratio = 1 / (1 + coefficient * denominator_ratio)
            numerator_ratio = 1 + coefficient / numerator_ratio
            value *= numerator_ratio * denominator_ratio
        if abs(numerator_ratio * denominator_ratio - 1) < _CONTINUED_FRACTION_TOLERANCE:
            break
    return value


@lru_cache(maxsize=1 << 12)
def convert_z_to_t(z_score: float, degrees_of_freedom: float) -> float:
    """Return the t quantile for the probability Phi(`z_score`), with `degrees_of_freedom`."""
    if degrees_of_freedom > _MAX_DEGREES_OF_FREEDOM or abs(z_score) < _MIN_Z_SCORE:
        return z_score
    two_sided_probability = erfc(abs(z_score) / sqrt(2))
    x = compute_beta_quantile(two_sided_probability, degrees_of_freedom / 2, 0.5)
    return copysign(sqrt(degrees_of_freedom * (1 - x) / x), z_score)


def compute_t_cdf(t: float, degrees_of_freedom: float) -> float:
    """Return P(T <= `t`) for a T that has Student's t distribution with `degrees_of_freedom`."""
    x = degrees_of_freedom / (degrees_of_freedom + t * t)
    tail_probability = compute_beta_cdf(x, degrees_of_freedom / 2, 0.5) / 2
    return tail_probability if t < 0 else 1 - tail_probability
