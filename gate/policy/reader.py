"""Access to the values of a `Document` by path, with the label checks that all sections share."""

from collections.abc import Iterator
from typing import Any

from gate.metrics.markers import UNKNOWN_PREDICTION, resolve_abstention
from gate.policy.document import Document
from gate.policy.model import KeyPath
from gate.text import quote_value, suggest_alternative


class DocumentReader:
    """Reads the values of a policy document, and records errors in it instead of raising them.

    Attributes:
        document: The document that is read.
        labels: Each label, with the path of its entry in `labels`.
        retired_labels: Each former label, with the path of its entry in `retired`.
        abstentions: Each prediction that means "no answer", with the path that declares it.
            Retired labels are included. A built-in abstention is its marker.
        label_paths: The paths at which a label has been seen so far, as a key or as a value.
    """

    def __init__(self, document: Document) -> None:
        """Read the labels and abstentions of `document`, which the other sections refer to."""
        self.document = document
        self.labels = self.read_unique_names(("labels",))
        self.label_paths = list(self.labels.values())
        self.retired_labels = self.read_unique_names(("retired",))
        abstention_paths = self.read_unique_names(("abstain",))
        aliases = self.get_value(("aliases",), {})
        self._declared_names = {
            *self.labels,
            *(alias for alias, label in aliases.items() if alias != label),
        }
        self.abstentions = {
            self.resolve_prediction(name): path
            for name, path in (abstention_paths | self.retired_labels).items()
        }
        if self.allows_unknown_predictions:
            self.abstentions[UNKNOWN_PREDICTION] = ("unknown_predictions",)

    @property
    def allows_unknown_predictions(self) -> bool:
        """Whether a prediction that is not a label counts as an abstention, and not as an error."""
        return bool(self.get_value(("unknown_predictions",)) == "abstain")

    @property
    def has_costs(self) -> bool:
        """Whether the policy has a `costs` section, even an invalid one."""
        return self.get_value(("costs",)) is not None or self.has_error(("costs",))

    def resolve_prediction[Name: (str, str | None)](self, name: Name) -> Name:
        """Return the marker if `name` spells a built-in abstention, and otherwise `name`.

        A label or an alias with that spelling takes precedence.
        """
        return resolve_abstention(name, self._declared_names) if name else name

    def report_error(self, path: KeyPath, message: str, hint: str = "") -> None:
        """Record an error with `message` and `hint` at `path`."""
        self.document.report_error(path, message, hint)

    def has_error(self, path: KeyPath) -> bool:
        """Return whether an error has been reported at `path` or below it."""
        return path in self.document.invalid_paths

    def get_value(self, path: KeyPath, default: Any = None) -> Any:
        """Return the value at `path`, or `default` if it is absent, null or violated the schema."""
        value: Any = self.document.values
        for key in path:
            value = value.get(key) if isinstance(key, str) else value[key]
            if value is None:
                return default
        return value

    def iter_entries(self, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        """Yield the path and value of each item of the list at `path`, except removed items."""
        for index, entry in enumerate(self.get_value(path, ())):
            if entry is not None:
                yield (*path, index), entry

    def read_unique_names(self, path: KeyPath) -> dict[str, KeyPath]:
        """Return each string in the list at `path` with its first path, and report duplicates."""
        paths_by_name: dict[str, KeyPath] = {}
        for entry_path, name in self.iter_entries(path):
            if name in paths_by_name:
                message = f"{quote_value(name)} is listed twice"
                self.report_error(entry_path, message, "remove one of them")
            else:
                paths_by_name[name] = entry_path
        return paths_by_name

    def read_labels(self, path: KeyPath) -> dict[str, KeyPath]:
        """Return `read_unique_names` of `path`, and report each name that is not a label."""
        paths_by_name = self.read_unique_names(path)
        for name, entry_path in paths_by_name.items():
            self.validate_label(name, entry_path)
        return paths_by_name

    def validate_label(
        self, name: str | None, path: KeyPath, *, allow_abstention: bool = False
    ) -> None:
        """Add `path` to `label_paths` if `name` is a label, and otherwise report an error there.

        Args:
            name: The text to check. None, for an absent value, is accepted.
            path: The path at which `name` is the key or the value.
            allow_abstention: Whether to accept an abstention too, as for a prediction.
        """
        if name in self.labels:
            self.label_paths.append(path)
            return
        # A missing or empty `labels` is reported once, and not again for every reference.
        if name is None or not self.labels:
            return
        if allow_abstention and self.resolve_prediction(name) in self.abstentions:
            return
        if name in self.retired_labels:
            hint = "it is retired, so remove this"
        else:
            hint = suggest_alternative(name, self.labels)
        self.report_error(path, f"{quote_value(name)} is not in 'labels'", hint)
