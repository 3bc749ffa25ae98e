"""The conventional names of columns, and the matching of column names.

Names are compared in normalized form, without letter case, spaces or punctuation, so `y_true` and
`Y True` are the same name. docs/reference/inputs.md lists the conventional names.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from gate.text import format_list, normalize_text

LABEL_PLACEHOLDER = "{label}"
"""Stands for each label in a pattern of column names, such as `prob_{label}`."""
MAX_COLUMNS_SHOWN = 12
"""The maximum number of column names that an error message lists."""


def _parse_tiers(*tiers: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(tier.split()) for tier in tiers)


CONVENTIONAL_NAMES = {
    "prediction": _parse_tiers(
        "prediction predictions predicted pred preds ypred yhat predlabel labelpred predictedlabel"
        " predictionlabel predclass predictedclass",
        "predict response",
    ),
    "truth": _parse_tiers(
        "truth true ytrue label labels actual gold target groundtruth truelabel labeltrue goldlabel"
        " actuallabel trueclass actualclass reference expected",
        "y ytest class obs observed targets",
    ),
    "id": _parse_tiers(
        "id exampleid sampleid rowid recordid instanceid uid uuid guid",
        "ids docid documentid imageid idx",
    ),
    "count": _parse_tiers(
        "count counts n freq frequency cnt countstar count1",
        "rowcount examplecount countid npredictions",
    ),
}
"""Two tiers of normalized names for each role. The second applies if the first has no match."""

_ROLE_KEYWORDS = {
    "prediction": ("pred", "preds", "predicted", "prediction", "predictions"),
    "truth": ("true", "truth", "actual", "gold", "gt"),
    "id": ("id", "uid", "uuid"),
    "count": ("count", "cnt", "npredictions"),
}
"""The words that suggest a role within a longer name, such as `true_intent` or `ticket_id`."""
_KEYWORD_RANK = 2
"""The rank of a name that only contains a keyword, which is worse than both tiers."""

_SCORE_KEYWORDS = frozenset(
    {"prob", "probs", "proba", "probability", "score", "scores"}
    | {"conf", "confidence", "logit", "logits"}
)
"""The words that make a name such as `pred_prob` a score, whatever role keyword it has."""
_LABEL_KEYWORDS = ("label", "class", "target", "category")
"""The words that make a name such as `class_id` the id of a label, and not of an example."""
_MODEL_OUTPUT_WORD_PATTERN = re.compile(
    r"(\w*(correct|loss|score|logit|entropy)|wrong|error|margin|conf(idence)?|\w*prob(a|abilit\w+)?"
    r"|pred(icted|iction)?|latency|elapsed)s?\d*"
)

_MAX_SPLIT_LENGTH = 80
_NAME_CACHE_SIZE = 1 << 14


@lru_cache(_NAME_CACHE_SIZE)
def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, with only its letters and digits."""
    return re.sub(r"[\W_]+", "", normalize_text(name).casefold())


def is_conventional_name(name: str, role: str) -> bool:
    """Return whether `name` is in either tier of the conventional names for `role`."""
    return any(normalize_column_name(name) in tier for tier in CONVENTIONAL_NAMES[role])


def rank_name_for_role(name: str, role: str) -> int | None:
    """Return how well the column `name` suits `role`, or None if it does not suit it.

    The rank is 0 or 1 for the tiers of conventional names, and 2 for a name that contains a keyword
    of the role. A name with keywords of several roles can only be a count, as in `pred_count`.
    """
    normalized_name = normalize_column_name(name)
    for rank, tier in enumerate(CONVENTIONAL_NAMES[role]):
        if normalized_name in tier:
            return rank

    outer_name = name.partition(".")[0] or name
    words = {*split_name_into_words(outer_name), normalized_name}
    if not words.isdisjoint(_SCORE_KEYWORDS):
        return None
    if role == "id" and not words.isdisjoint(_LABEL_KEYWORDS):
        return None
    suggested_roles = {
        keyword_role
        for keyword_role, keywords in _ROLE_KEYWORDS.items()
        if not words.isdisjoint(keywords)
    }
    if suggested_roles == {role} or (role == "count" and role in suggested_roles):
        return _KEYWORD_RANK
    return None


def extract_target_name(prediction_name: str) -> str:
    """Return what the column `prediction_name` predicts, such as `intent` for `intent_prediction`.

    Return "" if the name has no prediction keyword, or no other word.
    """
    words = split_name_into_words(prediction_name.partition(".")[0])
    target_words = [word for word in words if word not in _ROLE_KEYWORDS["prediction"]]
    return "_".join(target_words) if target_words != words else ""


def split_name_into_words(name: str) -> list[str]:
    """Return the case-folded words of `name`, split at punctuation, spaces and camelCase.

    Only the first `_MAX_SPLIT_LENGTH` characters are considered.
    """
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:_MAX_SPLIT_LENGTH])
    return re.findall(r"[^\W_]+", spaced_name.casefold())


def find_columns_by_name(header: Sequence[str], name: str) -> list[int]:
    """Return the indices at which `header` has `name`: exactly, or else in normalized form."""
    exact_name = normalize_text(name)
    if exact_matches := [index for index, cell in enumerate(header) if cell == exact_name]:
        return exact_matches
    normalized_name = normalize_column_name(name)
    if not normalized_name:
        return []
    return [
        index for index, cell in enumerate(header) if normalize_column_name(cell) == normalized_name
    ]


def is_model_output_name(name: str) -> bool:
    """Return whether the column `name` suggests a model's output, such as a loss or a latency."""
    return any(map(_MODEL_OUTPUT_WORD_PATTERN.fullmatch, split_name_into_words(name)))


def describe_header(header: Sequence[str]) -> str:
    """Return a hint for an error message that lists the column names in `header`."""
    names = list(map(normalize_text, header))
    return f"the columns are {format_list(names, max_items=MAX_COLUMNS_SHOWN)}"
