"""`gate.testing.as_tests`, which turns the checks of a policy into pytest tests."""

import subprocess
import sys

from tests.helpers import DOCUMENTS_EXAMPLE

USER_TEST_MODULE = f"""
from gate.testing import as_tests

directory = {str(DOCUMENTS_EXAMPLE)!r}
policy_path = f"{{directory}}/gate.yaml"
baseline = f"{{directory}}/baseline.json"
candidate = f"{{directory}}/candidate.json"
test_model = as_tests(policy_path, baseline, candidate)
test_missing_file = as_tests(policy_path, baseline, "absent.json")

waiver = dict(metric="capability", reason="r", owner="o", expires="2999-01-01") | {{"class": "C"}}
policy = dict(version=1, labels=list("ABC"), waivers=[waiver], each_class=dict(f1=dict(max_drop=0)))
test_waived = as_tests(policy | dict(evidence="proven"), baseline, candidate)
test_no_baseline = as_tests(
    policy | dict(overall=dict(mcc=dict(min=0))), None, candidate, no_baseline=True
)
"""


def test_as_tests_reports_each_check_as_pytest_outcome(write_file):
    write_file("test_user.py", USER_TEST_MODULE)

    process = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)

    assert "5 failed, 24 passed, 5 skipped, 2 xfailed, 2 warnings" in process.stdout
    assert "test_model[class C: capability]" in process.stdout
    assert "class C: recall 0.000 is below the minimum 0.700" in process.stdout
    assert "cannot read the file" in process.stdout
