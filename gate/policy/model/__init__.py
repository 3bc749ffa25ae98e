"""The immutable values that represent a policy. Start reading at `policy.Policy`.

`limits` defines limits and their grouping by target, `sections` the settings of the policy's other
sections, and `waivers` the temporary exceptions. Import all of them from this package.
"""

from gate.policy.model.limits import (
    ABSOLUTE_LIMITS,
    LIMITS_BY_DIRECTION,
    RELATIVE_LIMITS,
    Evidence,
    KeyPath,
    Limit,
    Limits,
    LinearThreshold,
    Rules,
    SourceLocation,
)
from gate.policy.model.policy import DEFAULT_CONFIDENCE, Policy
from gate.policy.model.sections import (
    COLUMN_ROLES,
    DEFAULT_SLICE_MIN_SUPPORT,
    SCALES,
    CapabilityConfig,
    DataPaths,
    InputConfig,
    SliceConfig,
    SliceSearchConfig,
)
from gate.policy.model.waivers import RecoveryTarget, Waiver

__all__ = [
    "ABSOLUTE_LIMITS",
    "COLUMN_ROLES",
    "DEFAULT_CONFIDENCE",
    "DEFAULT_SLICE_MIN_SUPPORT",
    "LIMITS_BY_DIRECTION",
    "RELATIVE_LIMITS",
    "SCALES",
    "CapabilityConfig",
    "DataPaths",
    "Evidence",
    "InputConfig",
    "KeyPath",
    "Limit",
    "Limits",
    "LinearThreshold",
    "Policy",
    "RecoveryTarget",
    "Rules",
    "SliceConfig",
    "SliceSearchConfig",
    "SourceLocation",
    "Waiver",
]
