"""Reference confidence intervals that are computed with SciPy, independently of the gate."""

import numpy as np
from scipy import stats


def compute_clopper_pearson_interval(successes, failures, alpha=0.05):
    """Return the lower and upper bound of a proportion, each one-sided at the level `alpha`."""
    return [
        stats.beta.ppf(alpha, successes, failures + 1),
        stats.beta.isf(alpha, successes + 1, failures),
    ]


def compute_t_interval(value, influences, unit_count, pseudo_count_effect):
    """Return the 90% Student's t interval around `value` for `unit_count` independent units.

    `influences` holds the influence of each row or group on `value`. `pseudo_count_effect`, the
    change that one unobserved unit could cause, is added to the standard error in quadrature.
    """
    variance = influences @ influences * unit_count / (unit_count - 1)
    standard_error = np.hypot(np.sqrt(variance), pseudo_count_effect)
    return stats.t.interval(0.9, unit_count - 1, value, standard_error)
