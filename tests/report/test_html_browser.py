"""The HTML report in headless Chromium: layout, keyboard navigation, filtering and printing."""

import base64
import os
import re
import shutil
import subprocess

import pytest

import gate
from tests.helpers import make_policy, make_prediction_tables
from tests.report.browser import CHROMIUM_PATH, VIEWPORT_HEIGHT, Browser

pytestmark = pytest.mark.browser

PHONE_WIDTH = 360
LAPTOP_WIDTH = 1280
A4_CONTENT_WIDTH = 718
"""The width of an A4 page without its margins, in CSS pixels."""
TAB_KEY_CODE = 9
ENTER_KEY_CODE = 13
VISIBLE_CLASS_ROWS = "#class-table tbody tr:not([hidden])"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if CHROMIUM_PATH is None or os.name != "posix":
        pytest.skip("needs Chromium on PATH")
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.stop_process()


def make_failing_report(class_count):
    """Return a report on `class_count` classes with long labels, in which the second one fails."""
    labels = [f"org:a_rather_long_name_for_relation_{index}" for index in range(class_count)]
    row_specs = [(label, label, label, 1 + index % 7) for index, label in enumerate(labels)]
    row_specs.append((labels[1], labels[1], labels[2], 9))
    policy = make_policy(labels, each_class={"recall": {"max_drop": 0.1}})
    return gate.check(policy, *make_prediction_tables(*row_specs))


def make_report_with_collapsed_examples():
    """Return a report with 120 groups of examples, so that some are in a closed <details>."""
    labels = ["café", *(f"c{index}" for index in range(120))]
    correct_rows = [(label, label, label, 400 if label == "café" else 9) for label in labels]
    negative_flips = [(label, label, "café", 1) for label in labels[1:]]
    return gate.check(make_policy(labels), *make_prediction_tables(*correct_rows, *negative_flips))


@pytest.mark.parametrize(
    ("width", "color_scheme", "expected_background"),
    [(PHONE_WIDTH, "dark", "rgb(20, 23, 27)"), (LAPTOP_WIDTH, "light", "rgb(255, 255, 255)")],
)
def test_page_fits_viewport_follows_color_scheme_and_is_self_contained(
    browser, width, color_scheme, expected_background
):
    browser.open_report(make_failing_report(42), width, color_scheme=color_scheme)

    assert browser.evaluate_script("document.documentElement.scrollWidth") <= width
    background = browser.evaluate_script("getComputedStyle(document.body).backgroundColor")
    assert background == expected_background
    right_edges = browser.map_elements(
        ".plot .n, .finding td", "element.getBoundingClientRect().right"
    )
    assert max(right_edges) <= width
    heights = browser.map_elements(".finding .place", "element.getBoundingClientRect().height")
    assert max(heights) < 45

    assert browser.evaluate_script("performance.getEntriesByType('resource').length") == 0
    assert all(browser.map_elements("a", "!!document.querySelector(element.hash)"))


def test_confusion_matrix_row_headers_stay_visible_when_scrolled_on_phone(browser):
    browser.open_report(make_failing_report(42), PHONE_WIDTH)

    browser.evaluate_script("document.querySelector('#matrices .scroll').scrollLeft = 500")

    left_edge = browser.evaluate_script(
        "document.querySelector('.matrix th[scope=row]').getBoundingClientRect().left"
    )
    assert left_edge >= 0


def test_keyboard_reaches_examples_and_filters_and_sorts_two_thousand_classes(browser):
    browser.open_report(make_failing_report(2000), LAPTOP_WIDTH)

    # The first link after the navigation bar leads to the examples of the failed class.
    for _ in range(browser.count_elements("nav a") + 1):
        browser.press_key("Tab", TAB_KEY_CODE)
    browser.press_key("Enter", ENTER_KEY_CODE, "\r")
    target_text = browser.evaluate_script("document.querySelector(':target').innerText")
    assert "relation_1 went to" in target_text

    browser.evaluate_script("document.getElementById('find').focus()")
    browser.type_text("_199")
    assert browser.count_elements(VISIBLE_CLASS_ROWS) == 11  # classes 199 and 1990 to 1999

    # Move the focus to the header of the support column, and sort by that column.
    for _ in range(4):
        browser.press_key("Tab", TAB_KEY_CODE)
    browser.press_key("Enter", ENTER_KEY_CODE, "\r")
    supports = browser.map_elements(VISIBLE_CLASS_ROWS, "+element.cells[2].textContent")
    assert supports == sorted(supports)
    assert supports != [supports[0]] * 11


def test_link_expands_collapsed_examples_and_scrolls_to_them(browser):
    browser.open_report(make_report_with_collapsed_examples(), LAPTOP_WIDTH)
    assert not any(browser.map_elements("details", "element.open"))

    browser.evaluate_script("document.querySelectorAll('#class-table a')[50].click()")

    assert browser.evaluate_script("document.querySelector(':target').checkVisibility()")
    top = browser.evaluate_script("document.querySelector(':target').getBoundingClientRect().top")
    assert 0 <= top < VIEWPORT_HEIGHT


def test_class_filter_ignores_case_spaces_and_accents_and_does_not_apply_to_print(browser):
    browser.open_report(make_report_with_collapsed_examples(), LAPTOP_WIDTH)

    browser.evaluate_script("document.getElementById('find').focus()")
    browser.type_text("Cafe ")
    assert browser.map_elements(VISIBLE_CLASS_ROWS, "element.cells[0].textContent") == ["café"]

    browser.send_command("Emulation.setEmulatedMedia", media="print")
    assert all(browser.map_elements("#class-table tr, .examples tr", "element.checkVisibility()"))


def test_print_layout_is_complete_and_legible_without_javascript(browser):
    report = make_failing_report(42)

    browser.open_report(report, A4_CONTENT_WIDTH, media="print", enable_scripts=False)

    assert browser.evaluate_script("document.documentElement.scrollWidth") <= A4_CONTENT_WIDTH
    font_sizes = browser.map_elements("td, th", "parseFloat(getComputedStyle(element).fontSize)")
    assert min(font_sizes) >= 10
    is_visible = "element.checkVisibility()"
    assert all(browser.map_elements("#checks tr, #class-table tr, .matrix", is_visible))
    has_no_overflow = "element.scrollWidth <= element.clientWidth + 1 || element.matches('.axis')"
    assert all(browser.map_elements("td, th, .scroll", has_no_overflow))


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_pdf_repeats_class_table_header_on_every_page_and_includes_all_examples(browser):
    browser.open_report(make_report_with_collapsed_examples(), LAPTOP_WIDTH, media="print")

    pdf = base64.b64decode(browser.send_command("Page.printToPDF")["data"])

    text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True).stdout
    class_row_pattern = r"(?m)^ *c\d+ .* 1 +0$"
    table_pages = [page for page in text.decode().split("\f") if re.search(class_row_pattern, page)]
    assert len(table_pages) > 1
    assert all(re.search(r"class +status +examples", page) for page in table_pages)
    assert text.count(b"went to") == 120
