"""Every kind of notice and relaxation has a message, which escapes its user text."""

import re
from datetime import date
from types import SimpleNamespace
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from gate.comparison.slice_search.results import DiscoveredSlice, SliceCondition
from gate.metrics.counts import Slice
from gate.metrics.definitions import Target
from gate.policy.loader import load_policy
from gate.policy.relaxation import LimitChange, PolicyRelaxation, RelaxationKind
from gate.report.formats.markdown import render_message
from gate.report.messages.notices import format_notice
from gate.report.messages.template import render_template
from gate.rules.notice_kinds import NoticeKind
from gate.rules.results import Notice
from tests.helpers import make_policy
from tests.report.test_formats import ParsedHtml

POLICY = load_policy(make_policy())
USER_TEXT = "USER"
USER_SLICE = Slice(USER_TEXT, USER_TEXT)
TEXT_KEYS = ("label", "column", "path", "ref_name", "run_name", "headline", "error_message")
NUMBER_KEYS = (
    *("macro_f1", "best_macro_f1", "baseline_error_count", "row_count", "support", "target_count"),
    *("baseline_size", "candidate_size", "previous", "current"),
)
VALUES = frozendict(
    dict.fromkeys(TEXT_KEYS, USER_TEXT) | dict.fromkeys(NUMBER_KEYS, 2),
    is_paired=True,
    affects_all_runs=True,
    is_slice_limit=True,
    metric="recall",
    limit=None,
    limit_name="min",
    key="costs",
    mode="may_grow",
    evidence="proven",
    class_counts=None,
    change=LimitChange("threshold", 0.5, 0.4),
    slice=USER_SLICE,
    removed_slice=USER_SLICE,
    columns=(USER_TEXT, USER_TEXT),
    key_path=(USER_TEXT,),
    first_target=Target(USER_TEXT, USER_TEXT),
    waiver=SimpleNamespace(metric="recall", label=USER_TEXT, owner=USER_TEXT, expires=date.max),
    discovered_slice=DiscoveredSlice([SliceCondition(*USER_SLICE)], USER_TEXT, 9, 5, 0, 1.0, 0.4),
)
"""A value for every key that any kind reads."""

NOTICES = {kind: Notice(kind, "fail", VALUES) for kind in get_args(NoticeKind.__value__)} | {
    kind: Notice("relaxation", "fail", frozendict(relaxation=PolicyRelaxation(kind, VALUES)))
    for kind in get_args(RelaxationKind.__value__)
}


@pytest.mark.parametrize("kind", [kind for kind in NOTICES if kind != "relaxation"])
def test_message_escapes_user_text_and_nothing_else(kind):
    message = format_notice(NOTICES[kind], POLICY)

    text = render_template(POLICY, message, lambda user_text: f"«{user_text}»")

    assert USER_TEXT not in re.sub("«.*?»", "", text)
    assert all(USER_TEXT in escaped_text for escaped_text in re.findall("«.*?»", text))


@pytest.mark.parametrize("kind", [kind for kind in NOTICES if kind != "relaxation"])
def test_markdown_keeps_user_text_inside_code_spans(kind):
    markdown = render_message(POLICY, format_notice(NOTICES[kind], POLICY))

    assert USER_TEXT not in ParsedHtml(MarkdownIt().render(markdown)).text_outside_code


@pytest.mark.parametrize("ref_name", ["main", "HEAD~1"])
def test_markdown_shows_accept_command_as_one_code_span(ref_name):
    notice = Notice("missing_minimums", "fail", frozendict(ref_name=ref_name))

    html = MarkdownIt().render(render_message(POLICY, format_notice(notice, POLICY)))

    assert f"<code>gate accept --base-ref {ref_name}</code>" in html
