"""The entry point for loading a policy from a file, from bytes or from a Python mapping."""

import os
from collections.abc import Mapping
from typing import Any

from gate.errors import GateError
from gate.policy.model import Policy
from gate.policy.parser import parse_mapping, parse_yaml
from gate.policy.validation import build_policy
from gate.source import Source, open_source, reject_merge_conflict

_MAX_POLICY_BYTES = 16 << 20
"""The size limit of a policy file, as documented in docs/reference/inputs.md."""

type PolicyLike = str | os.PathLike[str] | Mapping[Any, Any] | Policy
"""The path of a policy file, a mapping with the same keys, or a policy that is already loaded."""


def load_policy(policy: PolicyLike | Source) -> Policy:
    """Parse and validate `policy`. A `Policy` is returned unchanged.

    Raises:
        GateError: If `policy` has an unsupported type, cannot be read, or is invalid.
    """
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, Mapping):
        return build_policy(parse_mapping(policy))
    if isinstance(policy, str | os.PathLike):
        policy = open_policy_file(policy)
    if not isinstance(policy, Source):
        raise GateError(f"a policy is a path or a mapping, not {type(policy).__name__}")
    try:
        return build_policy(parse_yaml(policy))
    except GateError:
        # If the file has conflict markers, report them instead of the errors that they cause.
        reject_merge_conflict(policy)
        raise


def open_policy_file(path: str | os.PathLike[str]) -> Source:
    """Read the policy file at `path` into memory, without parsing it.

    Raises:
        GateError: If the file cannot be read or exceeds the size limit.
    """
    hint = "write a policy with `gate init PREDICTIONS -b baseline.csv`, or name yours with -p"
    return open_source(path, _MAX_POLICY_BYTES, hint)
