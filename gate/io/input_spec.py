"""The description of one input before it is opened: its data and the settings that apply to it.

A run is one training or one sampling of a model, evaluated on the whole test set. An input has a
role in the check, such as `baseline`. Each column of a table also has a role, such as `id` or
`truth`; see `gate.io.columns`.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gate.errors import GateError
from gate.io.columns.names import find_columns_by_name, is_conventional_name, normalize_column_name
from gate.io.scores.thresholds import Threshold
from gate.policy.model import InputConfig, Policy, SliceConfig
from gate.tasks.base import Task
from gate.tasks.registry import get_task
from gate.tasks.vocabulary import Vocabulary

MAX_RUNS = 256
"""The maximum number of runs of one model."""

_CONVENTIONAL_SCORE_NAMES = ("scores", "probs", "probabilities", "logits")


class Runs:
    """Several runs of one model, each evaluated on the whole test set.

    Args:
        runs: A path, a dataframe or a matrix for each run.

    Raises:
        GateError: If `runs` is itself a path, a mapping or a dataframe, is empty, has more than
            `MAX_RUNS` items, or names a file twice.
    """

    def __init__(self, runs: Iterable[Any]) -> None:
        """Validate `runs` and store them in the tuple `inputs`."""
        is_dataframe = hasattr(type(runs), "columns")
        if is_dataframe or isinstance(runs, str | os.PathLike | Mapping):
            raise GateError("`Runs` takes a list, with one item for each run")
        self.inputs = tuple(runs)
        if not 1 <= len(self.inputs) <= MAX_RUNS:
            raise GateError(f"a side has from 1 to {MAX_RUNS} runs, not {len(self.inputs):,}")
        path_counts = Counter(
            os.path.realpath(data) for data in self.inputs if isinstance(data, str | os.PathLike)
        )
        for path, count in path_counts.items():
            if count > 1:
                raise GateError("the same file is given as two runs", path, "name each run once")

    def __repr__(self) -> str:
        """Return a summary with the number of runs."""
        return f"<Runs: {len(self.inputs)}>"


def unpack_runs(data: Any) -> tuple[Any, ...]:
    """Return the data of each run in `data`. Anything other than `Runs` is a single run."""
    return data.inputs if isinstance(data, Runs) else (data,)


def wrap_run_paths(paths: str | Sequence[str] | None) -> str | Runs | None:
    """Convert `paths`, from a flag or the policy's `data`, to one path or to `Runs` of several.

    Return None if `paths` is None.
    """
    if paths is None or isinstance(paths, str):
        return paths
    return paths[0] if len(paths) == 1 else Runs(paths)


class InputSpec(NamedTuple):
    """One input, and the settings that determine how it is loaded."""

    role: str
    """`candidate`, `baseline`, `truth` or `replacement` (the new baseline under --base-ref)."""
    data: Any
    """A path, an in-memory object, or `Runs` of either."""
    config: InputConfig = InputConfig()
    """The policy's `input` section, with the options applied on top."""
    policy: Policy | None = None
    """None if there is no policy, in which case the labels are inferred from the data."""
    truth: Any = None
    """The path or object that holds the ground truth, if that is a separate input."""
    threshold: Threshold | None = None
    prediction_column: str | None = None
    """The prediction column, if an option names one for this model only."""
    other_model_column: str | None = None
    """The other model's prediction column, if one file holds both models."""
    known_vocabulary: Vocabulary = Vocabulary(())
    """The part of the vocabulary that is known in advance, if there is no policy."""
    is_unlabelled: bool = False
    """Whether the test set has no true labels. `truth` may then label any subset of its rows."""
    reads_optional_scores: bool = False
    """Whether to read the scores even if no limit requires them."""
    drops_invalid_scores: bool = False
    """Whether optional scores that are invalid are left unused, instead of raising an error."""
    keeps_raw_ids: bool = False
    """Whether to keep the ids unhashed, which a snapshot's fingerprint requires."""

    @property
    def is_baseline(self) -> bool:
        """Whether the input is the baseline or its replacement."""
        return self.role in ("baseline", "replacement")

    @property
    def file_key(self) -> object:
        """A key that is equal for two inputs that are the same file or the same object."""
        is_path = isinstance(self.data, str | os.PathLike)
        return os.path.realpath(self.data) if is_path else id(self.data)

    @property
    def runs(self) -> list[InputSpec]:
        """A copy of this spec for each run in `data`."""
        return [self._replace(data=data) for data in unpack_runs(self.data)]

    def is_same_file(self, other: InputSpec) -> bool:
        """Return whether this input and `other` are the same file or the same object."""
        return self.file_key == other.file_key

    @property
    def ground_truth_spec(self) -> InputSpec | None:
        """The spec of the separate ground truth, or None if there is none."""
        if self.truth is None:
            return None
        return self._replace(
            role="truth", data=self.truth, prediction_column=None, other_model_column=None
        )

    @property
    def task(self) -> Task:
        """The task that `config` selects."""
        return get_task(self.config.task)

    @property
    def vocabulary(self) -> Vocabulary | None:
        """The policy's vocabulary, or None if there is no policy."""
        return self.policy.vocabulary if self.policy else None

    @property
    def slice_config(self) -> SliceConfig:
        """The policy's slice settings, or the defaults if there is no policy."""
        return self.policy.slice_config if self.policy else SliceConfig()

    @property
    def required_roles(self) -> tuple[str, ...]:
        """The column roles that the input must have.

        If the ground truth is separate or the test set is unlabelled, a model's input requires
        only a prediction, and the ground truth only a truth.
        """
        if self.truth is None and not self.is_unlabelled:
            return "truth", "prediction"
        return ("truth",) if self.role == "truth" else ("prediction",)

    @property
    def is_self_contained(self) -> bool:
        """Whether this is a model's input that needs no columns from a separate ground truth."""
        return self.role != "truth" and (self.truth is None or self.is_unlabelled)

    @property
    def needs_scores(self) -> bool:
        """Whether the policy has a limit on a metric that is computed from scores."""
        return bool(self.policy and self.policy.score_limits)

    @property
    def requires_scores(self) -> bool:
        """Whether a limit or a setting uses the scores, even if there is a prediction column."""
        return bool(self.needs_scores or self.config.top_score or self.config.fallback)

    @property
    def auxiliary_columns(self) -> Collection[str]:
        """The columns that the policy lists under `show` or `slices.search`.

        Their purpose is known, so they cause no error for resembling a column with a role.
        """
        search_config = self.slice_config.search
        shown_columns = self.policy.show if self.policy else ()
        return {*search_config.columns, *search_config.excluded_columns, *shown_columns}

    @property
    def allows_missing_labels(self) -> bool:
        """Whether the input may lack the score column or indicator column of a label.

        A baseline may if the test set can grow, since the class may be newer than the baseline.
        """
        return bool(self.is_baseline and self.policy and self.policy.allows_new_examples)

    @property
    def keeps_blank_lines(self) -> bool:
        """Whether a blank line in a single-column file is an empty label set or prediction."""
        is_empty_an_abstention = "" in (self.vocabulary or self.known_vocabulary).abstain
        return self.task.has_indicators or (
            is_empty_an_abstention and "prediction" in self.required_roles
        )

    def is_label(self, text: str) -> bool:
        """Return whether `text` is a label, an alias or an abstention in the policy."""
        return self.vocabulary is not None and self.vocabulary.find_label(text) is not None

    def get_declared_column(self, role: str) -> str | None:
        """Return the column name that an option or the policy declares for `role`.

        None means that nothing is declared, and "" declares that there is no such column.
        """
        name: str | None = getattr(self.config, role)
        return name

    def is_table_header(self, header: Iterable[str]) -> bool:
        """Return whether `header` names a column for every required role.

        Scores can replace the prediction. A cell that is a label does not count as a column name.
        """
        names = [cell for cell in header if not self.is_label(cell)]
        roles = set(self.required_roles)
        if any(map(self._is_score_column_name, names)):
            roles.discard("prediction")
        return all(any(self.matches_role(name, role) for name in names) for role in roles)

    def is_label_column_name(self, name: str) -> bool:
        """Return whether `name` names the truth or prediction column, and is not itself a label."""
        has_label_role = self.matches_role(name, "truth") or self.matches_role(name, "prediction")
        return has_label_role and not self.is_label(name)

    def matches_role(self, name: str, role: str) -> bool:
        """Return whether the column `name` is a conventional or the declared name for `role`.

        A declared dotted name such as `intent.name` also matches its outer column, `intent`.
        """
        if is_conventional_name(name, role):
            return True
        declared_name = self.get_declared_column(role)
        if not declared_name:
            return False
        is_outer_column = declared_name.startswith(f"{name}.")
        return is_outer_column or bool(find_columns_by_name([name], declared_name))

    def _is_score_column_name(self, name: str) -> bool:
        is_conventional = normalize_column_name(name) in _CONVENTIONAL_SCORE_NAMES
        return is_conventional or name in (self.config.scores, self.config.score)
