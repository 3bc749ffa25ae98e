"""The markup of the HTML report: its plots, tables and input metadata."""

import re
from datetime import UTC, datetime
from hashlib import sha256

import gate
from gate.render import render
from tests.helpers import format_csv, make_policy, make_prediction_tables, make_scored_examples
from tests.report.row_specs import make_correct_rows


def render_section(report, element_id):
    """Return the HTML of `report` from `element_id` to the next end of a table or section."""
    html = render(report, "html")
    return re.search(rf'(?s)id="{element_id}".*?</(table|section)>', html)[0]


def strip_tags(html):
    """Return the text of `html`, with one space between words."""
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_plot_shows_status_and_limit_of_its_own_metric():
    limits = {metric: {"max_drop": 0.4} for metric in ("recall", "precision")}
    tables = make_prediction_tables(("a", "a", "b", 45), ("a", "a", "a", 55), ("b", "b", "b", 900))

    report = gate.check(make_policy(each_class=limits), *tables)

    precision_plot = render_section(report, "plot-precision")
    assert "fail" in render_section(report, "plot-recall")
    assert "fail" not in precision_plot
    assert 'class="limit" x1="30.00%"' in precision_plot  # -0.4 on an axis from -1 to 1


def test_precision_plot_selects_classes_by_precision_change():
    labels = [f"c{index}" for index in range(60)]
    negative_flips = [(label, label, "c59", 2) for label in labels[:40]]
    tables = make_prediction_tables(*make_correct_rows(labels, 100), *negative_flips)
    limits = {"precision": {"max_drop": 0.9}}
    policy = make_policy(labels, capability={"keep": 0}, each_class=limits)

    html = render(gate.check(policy, *tables), "html")

    precision_plot = html.partition('id="plot-precision"')[2].partition("</table>")[0]
    assert ">c59<" in precision_plot


def test_candidate_curve_is_drawn_when_baseline_is_snapshot():
    """A snapshot stores no per-row scores, so the baseline has no curve."""
    y_true, scores = make_scored_examples("ab", 200, seed=1)
    policy = make_policy(each_class={"auc": {"max_drop": 0.01}})
    snapshot = gate.score({"truth": y_true, "scores": scores}, policy=policy)

    report = gate.check(policy, snapshot, {"truth": y_true, "scores": scores[:, ::-1]})

    assert 'class="curve candidate"' in render(report, "html")


def test_class_table_shows_flips_of_every_class_when_they_cancel_out():
    labels = [f"c{index}" for index in range(60)]
    row_specs = make_correct_rows(labels, 20)
    for label in labels[40:]:
        row_specs += [(label, label, "c0", 5), (label, "c0", label, 5)]

    report = gate.check(make_policy(labels), *make_prediction_tables(*row_specs))

    assert strip_tags(render_section(report, "class-table")).count(" 5 5") == 20


def test_slice_table_prioritizes_slices_that_changed():
    row_specs = []
    for index in range(50):
        row_specs += make_correct_rows("ab", 10, f"s{index}")
    # Each of the last 6 slices gains 2 of 22 rows, which is 0.091 of accuracy.
    row_specs += [("a", "b", "a", 2, f"s{index}") for index in range(44, 50)]
    row_specs.append(("a", "a", "b", 1, "s3"))
    policy = make_policy(slices={"columns": ["site"]})

    report = gate.check(policy, *make_prediction_tables(*row_specs, site=4))

    assert strip_tags(render_section(report, "slices")).count("+0.091") == 6


def test_truncated_labels_stay_distinct_and_right_to_left_label_is_isolated():
    long_labels = [f"{'x' * 200}{number}{'y' * 200}" for number in (1, 2)]
    right_to_left_label = "درخواست\u200c\u0647\u0627"
    labels = [*long_labels, right_to_left_label]
    tables = make_prediction_tables(*make_correct_rows(labels, 1))

    html = render(gate.check(make_policy(labels), *tables), "html")

    assert len(set(re.findall(r"x+\.\.\.y+ #\w+", html))) == 2
    # U+2068 and U+2069 delimit a Unicode bidirectional isolate.
    assert f"\u2068{right_to_left_label}\u2069" in html


def test_inputs_section_gives_current_date_as_of_date_and_file_digest(write_file):
    table, _ = make_prediction_tables(("a", "a", "a", 1), ("b", "b", "b", 1))
    content = format_csv(table)
    write_file("a.csv", content)

    report = gate.check(make_policy(), "a.csv", "a.csv", as_of="2020-01-01")

    inputs_section = render_section(report, "read")
    assert f"on {datetime.now(UTC).date()}, as of 2020-01-01" in inputs_section
    assert sha256(content.encode()).hexdigest() in inputs_section
