"""Detect labels that were renamed between two versions of a policy.

A class that is renamed one-to-one is still the same class. `--base-ref` therefore applies the new
names to the previous policy before it looks for relaxations.
"""

from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from gate.metrics.markers import is_marker, resolve_abstention
from gate.policy.model import Policy


def find_label_renames(previous_policy: Policy, current_policy: Policy) -> dict[str, str]:
    """Return the new name of each label of `previous_policy` that `current_policy` renames.

    A label is renamed if it was removed and is now an alias of a label that was added. If several
    removed labels have the same new name, the classes were merged, and none of them is returned.

    Nor is a new name that spells a built-in abstention. The previous policy's references to that
    abstention would silently come to mean the label.
    """
    previous_labels = previous_policy.vocabulary.labels
    current_labels = current_policy.vocabulary.labels
    renames = {}
    for label in previous_labels:
        new_name = current_policy.vocabulary.aliases.get(label)
        if label in current_labels or new_name is None:
            continue
        is_added = new_name in current_labels and new_name not in previous_labels
        if is_added and not is_marker(resolve_abstention(new_name, ())):
            renames[label] = new_name
    source_counts = Counter(renames.values())
    return {label: new_name for label, new_name in renames.items() if source_counts[new_name] == 1}


def rename_labels_in_settings(policy: Policy, renames: Mapping[str, str]) -> dict[str, Any]:
    """Return a copy of the settings of `policy` in which the labels have their new names.

    `renames` maps each previous name to its new name, and is also added to `aliases`. The result
    can be passed to `load_policy`.
    """
    settings = deepcopy(dict(policy.settings))
    # Longer paths come first, because renaming a key invalidates every path that contains it.
    for path in sorted(set(policy.label_paths), key=len, reverse=True):
        *parent_path, last_key = path
        parent: Any = settings
        for key in parent_path:
            parent = parent[key]
        value = parent[last_key]
        if isinstance(value, str):  # The label is the value, as in `positive: cat`.
            parent[last_key] = renames.get(value, value)
        elif isinstance(last_key, str) and last_key in renames:  # It is the key, as in `classes`.
            parent[renames[last_key]] = parent.pop(last_key)
    settings["aliases"] = {**(settings.get("aliases") or {}), **renames}
    return settings
