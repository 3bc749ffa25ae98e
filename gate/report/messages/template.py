"""Messages, and the function that renders them with the user's text escaped.

A message is a template string, such as `t"class {label} lost {count:,} examples"`. Its literal
parts are the product's words. An interpolated value is rendered according to its type:

- A number or a date is formatted with its format specification.
- Another message is rendered recursively.
- A `TrustedText` is copied.
- Any other value, including a plain `str`, is the user's text and is escaped.

A message is always truthy, so a function that may have nothing to say returns None.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import date
from itertools import islice
from numbers import Number
from string.templatelib import Interpolation, Template

from gate.policy.model import Policy
from gate.text import MAX_EXAMPLES_SHOWN, escape_control_characters

type Message = Template


class TrustedText(str):
    """A string that holds no user text, such as a formatted number or the name of a metric.

    String operations on it return a plain `str`, so it cannot pass its trust on by accident.
    """

    __slots__ = ()


def render_template(policy: Policy, message: Message, escape: Callable[[str], str]) -> str:
    """Return `message` as a string, with each piece of user text passed through `escape`.

    Empty user text is shown as "(empty)". A marker is spelled so that it differs from the labels
    of `policy`.
    """
    text = ""
    for part in message:
        if isinstance(part, str):
            text += part
            continue
        value = part.value
        if isinstance(value, TrustedText):
            text += value
        elif isinstance(value, Template):
            text += render_template(policy, value, escape)
        elif not isinstance(value, str) and isinstance(value, (Number, date)):
            text += format(value, part.format_spec)
        else:
            user_text = policy.vocabulary.format_label(str(value))
            text += escape(user_text) if user_text else "(empty)"
    return text


def render_plain_text(policy: Policy, message: Message) -> str:
    """Return `message` with control characters escaped, for JSON, JUnit XML and the Python API."""
    return render_template(policy, message, escape_control_characters)


def join_messages(separator: Message, items: Iterable[Message | str]) -> Message:
    """Return `items` with `separator` between them. A plain `str` item is user text."""
    parts: list[Interpolation[Message | str]] = []
    for item in items:
        parts += [Interpolation(separator), Interpolation(item)]
    return Template(*parts[1:])


def list_items(
    items: Iterable[Message | str], total_count: int, max_items: int = MAX_EXAMPLES_SHOWN
) -> Message:
    """Return up to `max_items` of `items`, as in "a, b and 3 more" if `total_count` is 5."""
    shown_items = list(islice(items, max_items))
    listed = join_messages(t", ", shown_items)
    omitted_count = total_count - len(shown_items)
    return t"{listed} and {omitted_count:,} more" if omitted_count else listed


def list_names(names: Collection[str], max_items: int = MAX_EXAMPLES_SHOWN) -> Message:
    """Return up to `max_items` of the user's `names`, and the number of the others."""
    return list_items(names, len(names), max_items)
