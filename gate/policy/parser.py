"""Parse YAML or a Python mapping into a tree of untyped nodes that have source locations.

Every scalar stays text at this stage, and `gate.policy.document` assigns the types. YAML aliases
and merge keys are resolved here.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import yaml

from gate.errors import GateError
from gate.policy.model import SourceLocation
from gate.source import Source

_MAX_DEPTH = 32
"""The deepest nesting of a policy, as documented in docs/reference/inputs.md."""

_MAX_NODE_COUNT = 2_000_000
"""The most nodes in a policy. An alias counts as a copy of the node that it refers to."""

_NULL_SPELLINGS = ("", "~", "null", "Null", "NULL")
"""The unquoted scalars that YAML reads as null."""


class Node(NamedTuple):
    """A mapping, a list or a scalar of a policy."""

    kind: Literal["object", "array", "scalar", "null"]
    """The shape of the node. "null" is a scalar that YAML would read as null."""
    value: Any
    """(key, value) pairs of nodes for an object, nodes for an array, and otherwise the text."""
    location: SourceLocation


def parse_mapping(mapping: Mapping[Any, Any]) -> Node:
    """Return the tree of `mapping`. Its locations have the file name "policy" and no line.

    Raises:
        GateError: If `mapping` is too large or too deep, or has a key that is not a scalar.
    """
    return _TreeBuilder("policy").build_from_python(mapping)


def parse_yaml(source: Source) -> Node:
    """Return the tree of the YAML document in `source`.

    Raises:
        GateError: If `source` is not valid YAML, is too large or too deep, or does not have
            exactly one document that is not empty.
    """
    builder = _TreeBuilder(source.name)
    text = source.read_text()
    # CBaseLoader is faster, but exists only if PyYAML was built with libyaml.
    events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        # Each call consumes the events of one document, so the loop sees only the root events.
        roots = [
            builder.build_from_yaml(event, events)
            for event in events
            if isinstance(event, yaml.NodeEvent)
        ]
    except yaml.MarkedYAMLError as error:
        message = f"not valid YAML: {error.problem} {error.context or ''}".strip()
        location = builder.locate_mark(error.problem_mark)
        raise GateError(message, str(location), _suggest_syntax_fix(text)) from None
    except yaml.YAMLError as error:
        raise GateError(f"not valid YAML: {str(error).splitlines()[0]}", source.name) from None

    roots = [root for root in roots if root.kind != "null"]
    if not roots:
        raise GateError("the policy is empty", source.name, "write one with `gate init`")
    if len(roots) > 1:
        hint = "remove the `---` above it"
        raise GateError("a second YAML document", str(roots[1].location), hint)
    return roots[0]


def _suggest_syntax_fix(text: str) -> str:
    """Return the hint for a YAML syntax error in `text`."""
    if re.search(r"(?m)^ *\t", text):
        return "YAML is indented with spaces, not tabs"
    return "check brackets and indentation; quote text that holds `:`, `#` or a leading symbol"


class _TreeBuilder:
    """Builds the nodes of one policy, and enforces the limits on their number and depth."""

    def __init__(self, source_name: str) -> None:
        self._source_name = source_name
        self._node_count = 0
        # For each YAML anchor, its node and the number of nodes in that node's subtree.
        self._anchors: dict[str, tuple[Node, int]] = {}

    def locate_mark(self, mark: Any) -> SourceLocation:
        """Convert PyYAML's zero-based `mark`, which may be None, to a location."""
        if not mark:
            return SourceLocation(self._source_name)
        return SourceLocation(self._source_name, mark.line + 1, mark.column + 1)

    def build_from_python(self, value: Any, depth: int = 0) -> Node:
        """Return the node for `value`, which is nested `depth` levels below the root."""
        location = SourceLocation(self._source_name)
        self._count_nodes(1, depth, location)
        if hasattr(value, "tolist"):  # A NumPy array or scalar, or a pandas Series.
            value = value.tolist()
        if isinstance(value, Mapping):
            children = [
                self.build_from_python(key_or_value, depth + 1)
                for pair in value.items()
                for key_or_value in pair
            ]
            return _build_object_node(children, location)
        if isinstance(value, list | tuple | range):
            items = [self.build_from_python(item, depth + 1) for item in value]
            return Node("array", items, location)
        if value is None:
            return Node("null", "null", location)
        if isinstance(value, bool):
            return Node("scalar", str(value).lower(), location)
        # A subclass of str, such as an enum, may override `__str__` to return other text.
        text = str.__str__(value) if isinstance(value, str) else str(value)
        return Node("scalar", text, location)

    def build_from_yaml(self, event: Any, events: Iterator[Any], depth: int = 0) -> Node:
        """Return the node that starts with `event`, and consume the rest of it from `events`."""
        location = self.locate_mark(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            return self._resolve_alias(event.anchor, depth, location)

        initial_node_count = self._node_count
        self._count_nodes(1, depth, location)
        # A standard tag such as `!!str` is ignored. Any other tag is an error.
        if event.tag and not event.tag.removeprefix("tag:yaml.org,2002:").isalpha():
            hint = "remove it, or quote the text"
            raise GateError(f"a YAML tag, {event.tag}", str(location), hint)

        if isinstance(event, yaml.ScalarEvent):
            is_plain_scalar = event.implicit[0]
            is_null = is_plain_scalar and event.value in _NULL_SPELLINGS
            node = Node("null" if is_null else "scalar", event.value, location)
        else:
            children = []
            while not isinstance(child_event := next(events), yaml.CollectionEndEvent):
                children.append(self.build_from_yaml(child_event, events, depth + 1))
            if isinstance(event, yaml.SequenceStartEvent):
                node = Node("array", children, location)
            else:
                node = _build_object_node(children, location)

        if event.anchor:
            self._anchors[event.anchor] = node, self._node_count - initial_node_count
        return node

    def _resolve_alias(self, anchor: str | None, depth: int, location: SourceLocation) -> Node:
        """Return the node that was defined with `anchor`, for the alias at `location`."""
        if anchor not in self._anchors:
            hint = "define it first with `&`, or quote the text if it is a label"
            raise GateError(f"unknown YAML alias *{anchor}", str(location), hint)
        node, subtree_size = self._anchors[anchor]
        self._count_nodes(subtree_size, depth, location)
        return node

    def _count_nodes(self, node_count: int, depth: int, location: SourceLocation) -> None:
        """Add `node_count` to the total. Raise `GateError` if it or `depth` is over its limit."""
        self._node_count += node_count
        if depth > _MAX_DEPTH:
            message = f"the policy nests deeper than the limit of {_MAX_DEPTH}"
            raise GateError(message, str(location))
        if self._node_count > _MAX_NODE_COUNT:
            raise GateError(
                f"the policy holds more than the limit of {_MAX_NODE_COUNT:,} values,"
                " aliases expanded",
                str(location),
            )


def _build_object_node(children: list[Node], location: SourceLocation) -> Node:
    """Return the object whose keys and values alternate in `children`.

    YAML's merge key `<<` is applied: an explicit key overrides a merged one, and an earlier merged
    mapping overrides a later one. Duplicate explicit keys are kept, so that they can be reported.
    """
    explicit_pairs = []
    merged_pairs = []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.kind in ("object", "array"):
            raise GateError("a key must be a single value", str(key.location), "quote it")
        parents = value.value if value.kind == "array" else [value]
        if key.value == "<<" and all(parent.kind == "object" for parent in parents):
            merged_pairs += [pair for parent in parents for pair in parent.value]
        else:
            explicit_pairs.append((key, value))

    inherited_pairs = {key.value: (key, value) for key, value in reversed(merged_pairs)}
    for key, _ in explicit_pairs:
        inherited_pairs.pop(key.value, None)
    return Node("object", [*reversed(inherited_pairs.values()), *explicit_pairs], location)
