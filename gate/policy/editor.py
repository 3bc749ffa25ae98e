"""Edit the text of a policy file, and preserve its comments, layout and line endings.

Loading and dumping the YAML would discard those. Instead, PyYAML's nodes supply character offsets,
and each edit replaces one range of the original text. In YAML's terms, a flow collection is written
in brackets or braces, and a block collection is written with indentation.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, override

import yaml

from gate.errors import GateError
from gate.policy.model import SourceLocation
from gate.text import format_yaml_scalar, normalize_text

_BYTE_ORDER_MARK = "\ufeff"


class _TextEdit(NamedTuple):
    """The replacement of `text[start:end]`. It is an insertion if the range is empty."""

    start: int
    end: int
    replacement: str


class _AliasNode(yaml.ScalarNode):
    """A YAML alias such as `*name`, with the position of the alias and not of its anchor."""


class _AliasPreservingLoader(yaml.BaseLoader):
    """A loader that composes each alias as an `_AliasNode`, instead of resolving it.

    Attributes:
        alias_keys: For the `id` of each node that an alias refers to, the mapping keys under
            which its aliases occur. The key is "" for an alias that is not a mapping value.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.alias_keys: dict[int, list[str]] = {}

    @override
    def compose_node(self, parent: Any, index: Any) -> Any:
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        event = self.get_event()  # type: ignore[no-untyped-call]
        # For the value of a mapping entry, PyYAML passes the node of its key as `index`.
        key = index.value if isinstance(index, yaml.ScalarNode) else ""
        self.alias_keys.setdefault(id(self.anchors[event.anchor]), []).append(key)
        return _AliasNode("", "*", event.start_mark, event.end_mark)

    def compose_root_mapping(self) -> yaml.MappingNode:
        """Return the root of the first document that is a mapping, skipping empty documents."""
        roots = iter(lambda: self.get_node() if self.check_node() else None, None)
        return next(root for root in roots if isinstance(root, yaml.MappingNode))


class PolicyEditor:
    """Collects edits to the text of a valid policy. `apply_edits` returns the edited text.

    Every edit refers to the original text, so one edit cannot modify what another has added.
    """

    def __init__(self, source_name: str, text: str) -> None:
        """Parse `text`, which is YAML or JSON. Error messages call the file `source_name`."""
        self._source_name = source_name
        self._byte_order_mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
        self._text = text.removeprefix(_BYTE_ORDER_MARK)
        loader = _AliasPreservingLoader(self._text)
        self._root = loader.compose_root_mapping()
        self._alias_keys = loader.alias_keys
        self._is_json = bool(re.match(r'\s*\{\s*"', self._text))
        self._edits: list[_TextEdit] = []

    def apply_edits(self) -> str:
        """Return the text with all edits applied. Insertions at one offset keep their order."""
        parts = [self._byte_order_mark]
        offset = 0
        for edit in sorted(self._edits, key=lambda edit: (edit.start, edit.end)):
            parts += [self._text[offset : edit.start], edit.replacement]
            offset = edit.end
        parts.append(self._text[offset:])
        return "".join(parts)

    def set_minimums(self, minimums: Mapping[SourceLocation, float]) -> int:
        """Replace the number at each location in `minimums`, and return how many were replaced.

        A number is skipped if a YAML alias also uses it under a key other than `min`, because
        replacing it would change that setting too.
        """
        minimums_by_position = {
            (location.line, location.column): minimum for location, minimum in minimums.items()
        }
        replaced_count = 0
        for node in _iter_scalar_values(self._root):
            position = (node.start_mark.line + 1, node.start_mark.column + 1)
            minimum = minimums_by_position.get(position)
            if minimum is None:
                continue
            if any(key != "min" for key in self._alias_keys.get(id(node), ())):
                continue
            # The node's range also covers any anchor, tag or quotes, which must be preserved.
            number_text = node.value.strip()
            start = self._text.rindex(number_text, 0, node.end_mark.index)
            self._edits.append(_TextEdit(start, start + len(number_text), f"{minimum:g}"))
            replaced_count += 1
        return replaced_count

    def merge_settings(self, additions: Mapping[Any, Any]) -> None:
        """Merge `additions`, which is nested like the policy, into the policy.

        A missing key is added, and a list is appended to the existing list. An int key selects
        the item at that index of an existing list. New values are written in flow style.

        Raises:
            GateError: If a node that must change is shared through a YAML alias.
        """
        self._merge_into_node(self._root, additions)

    def _merge_into_node(self, node: Any, additions: Any) -> None:
        if isinstance(node, _AliasNode) or id(node) in self._alias_keys:
            raise GateError(
                "`gate accept` cannot add to a part of the policy that a YAML alias shares",
                f"{self._source_name}:{node.start_mark.line + 1}",
                f"write it out, or add {self._format_value(additions)} by hand",
            )
        if isinstance(node, yaml.ScalarNode):
            self._replace_null(node, additions)
        elif isinstance(additions, list):
            self._append_items(node, [self._format_value(item) for item in additions])
        else:
            children = _index_children(node)
            new_entries = []
            for key, value in additions.items():
                if key in children:
                    self._merge_into_node(children[key], value)
                else:
                    new_entries.append(self._format_entry(key, value))
            self._append_items(node, new_entries)

    def _replace_null(self, node: Any, value: Any) -> None:
        """Write `value` in place of the scalar `node`, which is an empty or null section."""
        replacement = self._format_value(value)
        if not node.value:  # An empty node starts directly after its key's colon.
            replacement = f" {replacement}"
        self._edits.append(_TextEdit(node.start_mark.index, node.end_mark.index, replacement))

    def _append_items(self, node: Any, items: list[str]) -> None:
        """Append `items`, which are formatted list items or mapping entries, to `node`."""
        if not items:
            return
        if not node.flow_style:
            offset = self._find_block_end(node)
            line_prefix = self._get_item_prefix(node)
            newline = "\r\n" if "\r\n" in self._text else "\n"
            insertion = "".join(f"{newline}{line_prefix}{item}" for item in items)
        elif node.value:
            offset = _get_last_value(node).end_mark.index
            insertion = "".join(f", {item}" for item in items)
        else:
            offset = node.end_mark.index - 1  # Before the closing bracket of `[]` or `{}`.
            insertion = ", ".join(items)
        self._edits.append(_TextEdit(offset, offset, insertion))

    def _find_block_end(self, node: Any) -> int:
        """Return the offset of the end of the last line of the block collection `node`.

        The node's own end mark lies after any blank lines and comments that follow it, so this
        uses its last leaf. A comment on that leaf's line stays before the returned offset.
        """
        leaf = node
        while isinstance(leaf, yaml.CollectionNode) and not leaf.flow_style:
            leaf = _get_last_value(leaf)
        leaf_end = len(self._text[: leaf.end_mark.index].rstrip())
        rest_of_line = re.split(r"[\r\n]", self._text[leaf_end:], maxsplit=1)[0]
        return leaf_end + len(rest_of_line)

    def _get_item_prefix(self, node: Any) -> str:
        """Return the indentation, and any dash, for a new item of the block collection `node`."""
        if isinstance(node, yaml.SequenceNode):
            prefix = self._get_line_prefix(node.value[0])
            if prefix.strip() == "-":
                return prefix
            # The first item does not directly follow its dash: it may be on the next line.
            column: int = node.start_mark.column
            return " " * column + "- "
        first_key, _ = node.value[0]
        # "? " is YAML's indicator of an explicit key, and is not part of the indentation.
        return " " * len(self._get_line_prefix(first_key).removesuffix("? "))

    def _get_line_prefix(self, node: Any) -> str:
        """Return the text that precedes `node` on its first line."""
        mark = node.start_mark
        return self._text[mark.index - mark.column : mark.index]

    def _format_entry(self, key: str, value: Any) -> str:
        return f"{self._format_value(key)}: {self._format_value(value)}"

    def _format_value(self, value: Any) -> str:
        """Return `value` in flow style, or as JSON in a JSON file. Numbers get up to 6 decimals."""
        if isinstance(value, Mapping):
            entries = (self._format_entry(key, item) for key, item in value.items())
            return "{" + ", ".join(entries) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self._format_value, value)) + "]"
        if not isinstance(value, str):
            return f"{float(value):f}".rstrip("0").rstrip(".")
        if self._is_json:
            return json.dumps(value, ensure_ascii=False)
        return format_yaml_scalar(value)


def _index_children(node: Any) -> dict[Any, Any]:
    """Return the values of the collection `node`, by list index or by normalized key."""
    if isinstance(node, yaml.SequenceNode):
        return dict(enumerate(node.value))
    return {normalize_text(key.value): value for key, value in node.value}


def _get_last_value(node: Any) -> Any:
    """Return the last item of the list `node`, or the last value of the mapping `node`."""
    if isinstance(node, yaml.MappingNode):
        _, last_value = node.value[-1]
        return last_value
    return node.value[-1]


def _iter_scalar_values(node: Any) -> Iterator[Any]:
    """Yield every scalar at or below `node`, except the keys of mappings."""
    if isinstance(node, yaml.ScalarNode):
        yield node
    elif isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            yield from _iter_scalar_values(value)
    else:
        for item in node.value:
            yield from _iter_scalar_values(item)
