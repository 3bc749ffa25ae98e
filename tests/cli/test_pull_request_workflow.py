"""Pull requests that run `gate accept` locally and `gate check --base-ref main` in CI."""

import os
import re
import subprocess
from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from tests.cli.repository import (
    DATE_AFTER_EXPIRY,
    WAIVERS_YAML,
    Model,
    add_rows,
    add_sales_regression,
    add_spam_class,
    add_waived_regression,
    allow_test_set_edits,
    relabel_rows,
    remove_waivers,
)
from tests.cli.tables import load_policy_yaml
from tests.helpers import filter_checks, get_single_check


@pytest.fixture
def editable_model(repository):
    """Return the model, on a new branch, after main has set `test_set: may_change`."""
    repository.create_branch()
    allow_test_set_edits(repository.model)
    repository.commit_changes()
    repository.merge_branch()
    repository.create_branch()
    return repository.model


def get_failure_message(result):
    """Return the message of the only failed check in the JSON report of `result`."""
    return get_single_check(result.json, status="fail")["message"]


def write_regressed_predictions(model):
    """Write the predictions of a copy of `model` that has a regression in class `sales`."""
    regressed_model = deepcopy(model)
    add_sales_regression(regressed_model)
    regressed_model.write_predictions()


def rename_spam_class(model):
    model.edit_policy("spam", "junk")
    model.edit_policy("task:", "aliases: {spam: junk}\ntask:")
    model.y_true = {
        row_id: "junk" if label == "spam" else label for row_id, label in model.y_true.items()
    }


def move_baseline(model):
    os.renames("baseline.csv", "data/stored.csv")
    model.edit_policy("baseline: baseline.csv", "baseline: data/stored.csv")


def fix_waived_regression(model):
    """Correct the 20 rows that `add_waived_regression` misclassified."""
    for row_id in list(model.mispredictions)[-20:]:
        del model.mispredictions[row_id]


def merge_nondeterministic_model(repository):
    """Merge a model whose predictions in CI differ slightly from the accepted ones."""
    repository.create_branch()
    repository.model.fix_errors(3)
    repository.model.write_predictions()
    assert repository.run_gate("accept").exit_code == 0
    repository.commit_changes()

    repository.model.fix_errors(2)
    repository.model.add_errors("bug", prediction="docs", row_count=3)
    assert repository.run_ci().exit_code == 0

    write_regressed_predictions(repository.model)
    assert repository.run_gate("check --base-ref main").exit_code == 1
    repository.merge_branch()


def merge_conflicting_pull_requests(repository, run_git):
    """Merge two branches that both ran `gate accept`, so that their baselines conflict."""
    repository.create_branch("second")
    second_model = deepcopy(repository.model)
    for row_id in list(second_model.mispredictions)[:9]:
        if second_model.y_true[row_id] != "docs":
            second_model.mispredictions[row_id] = "docs"
    second_model.write_predictions()
    assert repository.run_gate("accept").exit_code == 0
    repository.commit_changes()

    repository.merge_pull_request(lambda model: model.fix_errors(20))
    run_git("checkout", "-q", "second")
    with pytest.raises(subprocess.CalledProcessError):
        run_git("merge", "main")
    assert re.search("merge conflict(?s:.*)gate accept --base-ref", repository.run_ci().stderr)

    # The suggested command resolves the conflict, but not with a regressed model.
    write_regressed_predictions(repository.model)
    assert repository.run_gate("accept --base-ref main").exit_code == 1
    repository.model.write_predictions()
    accept_result = repository.run_gate("accept --base-ref main")
    assert "both models give the same answers" in accept_result.stdout
    repository.commit_changes()
    assert repository.run_ci().exit_code == 0
    repository.merge_branch("second")


@pytest.mark.thorough
def test_sequence_of_pull_requests_passes_ci_only_without_regressions(repository, run_git):
    repository.merge_pull_request(lambda model: model.fix_errors(40))
    merge_nondeterministic_model(repository)

    repository.merge_pull_request(allow_test_set_edits, approval_flags=["--allow-loosening"])
    for change in (add_rows, add_spam_class, relabel_rows, rename_spam_class):
        repository.merge_pull_request(change)
    assert load_policy_yaml()["classes"]["junk"]["recall"]["min"] > 0.7

    merge_conflicting_pull_requests(repository, run_git)
    repository.merge_pull_request(move_baseline)

    # A second model gets its own policy and baseline in another directory.
    first_model = repository.model
    repository.model = Model("other")
    repository.adopt_gate()
    repository.merge_pull_request(lambda model: model.fix_errors(10))
    repository.model = first_model

    # A waiver is added and expires. Then the model recovers, and the waiver is removed.
    repository.merge_pull_request(
        add_waived_regression, approval_flags=["--allow-loosening"], accept_flags=()
    )
    repository.merge_pull_request(lambda model: None, accept_flags=())
    repository.date = DATE_AFTER_EXPIRY
    assert "still owed" in get_failure_message(repository.run_ci())
    repository.merge_pull_request(fix_waived_regression, accept_flags=())
    repository.merge_pull_request(remove_waivers)


# Edits to the test set


@pytest.mark.parametrize("change", [add_rows, add_spam_class, relabel_rows])
@pytest.mark.thorough
def test_ci_fails_test_set_edit_without_updated_baseline(repository, change):
    repository.merge_pull_request(allow_test_set_edits, approval_flags=["--allow-loosening"])
    repository.create_branch()
    change(repository.model)

    for approval_flags in ((), ("--allow-loosening",)):
        assert "gate accept" in get_failure_message(repository.run_ci(*approval_flags))


def test_ci_fails_new_baseline_worse_than_candidate_on_added_rows(repository, editable_model):
    add_rows(editable_model)
    actual_mispredictions = dict(editable_model.mispredictions)
    editable_model.mispredictions |= dict.fromkeys(range(2000, 2020), "docs")
    editable_model.write_predictions()
    assert repository.run_gate("accept", "--force").exit_code == 0

    editable_model.mispredictions = actual_mispredictions
    repository.commit_changes()

    assert "on the new examples" in get_failure_message(repository.run_ci())


def test_ci_requires_minimums_for_new_class_in_copied_baseline(repository, editable_model):
    add_spam_class(editable_model)
    editable_model.write_predictions()
    Path("baseline.csv").write_bytes(Path("candidate.csv").read_bytes())
    repository.commit_changes()

    assert "a new class has no floors" in get_failure_message(repository.run_ci())

    assert repository.run_gate("accept --base-ref main").exit_code == 0
    assert repository.run_ci().exit_code == 0


def test_minimums_raised_on_larger_test_set_do_not_apply_to_original(repository, editable_model):
    editable_model.y_true |= dict.fromkeys(range(5000, 9000), "docs")
    editable_model.add_errors("docs", prediction="bug", row_count=1)
    editable_model.write_predictions()
    assert repository.run_gate("accept", "--raise-floors").exit_code == 0
    repository.commit_changes()

    result = repository.run_ci()

    assert result.exit_code == 0, result.stdout


def test_limit_tightened_with_test_set_edit_applies_to_original(repository, editable_model):
    editable_model.edit_policy("  recall: {max_drop: 0.05}", "  recall: {max_drop: 0.001}")
    for row_id in editable_model.list_correct_ids("docs")[:10]:
        del editable_model.y_true[row_id]
    editable_model.write_predictions()

    assert repository.run_gate("accept --base-ref main").exit_code == 1


# Waivers. The `owed` key of a waiver lists recovery targets, which the model must meet at expiry.


def test_ci_requires_recovery_target_for_waived_drop_and_enforces_it(repository):
    # Copying the predictions over the baseline records no recovery target, but `gate accept` does.
    repository.create_branch()
    add_waived_regression(repository.model)
    repository.model.write_predictions()
    Path("baseline.csv").write_text(Path("candidate.csv").read_text())
    assert "as owed" in get_failure_message(repository.run_ci("--allow-loosening"))
    assert repository.run_gate("accept --base-ref main").exit_code == 0
    assert repository.run_ci("--allow-loosening").exit_code == 0
    repository.commit_changes()
    repository.merge_branch()

    repository.date = DATE_AFTER_EXPIRY
    assert repository.run_ci().exit_code == 1
    assert repository.run_gate("check").exit_code == 1
    assert repository.run_ci("--allow-loosening").exit_code == 0

    # Deleting the recovery target or the whole waiver is a policy relaxation.
    repository.create_branch()
    repository.model.edit_policy("    owed: [", "    # owed: [")
    assert "still owed" in get_failure_message(repository.run_ci())

    repository.create_branch()
    remove_waivers(repository.model)
    assert repository.run_ci().exit_code == 1
    assert repository.run_ci("--allow-loosening").exit_code == 0

    # This model has recovered, but the stored baseline would allow it to regress again.
    repository.model = Model()
    assert repository.run_ci().exit_code == 1


def test_waived_lost_class_fails_after_expiry_until_it_recovers(repository):
    waiver = "{class: docs, metric: capability, reason: r, owner: o, expires: 2027-01-31}"
    policy_text = "version: 1\nlabels: [bug, docs, sales]\n"
    policy_text += (
        f"data: {{baseline: baseline.csv, candidate: candidate.csv}}\nwaivers: [{waiver}]\n"
    )
    Path("gate.yaml").write_text(policy_text)

    model_without_docs = Model()
    model_without_docs.add_errors("docs", prediction="bug")
    model_without_docs.write_predictions()
    assert repository.run_gate("accept").exit_code == 0
    assert repository.run_gate("check").exit_code == 0

    repository.date = DATE_AFTER_EXPIRY
    assert repository.run_gate("check").exit_code == 1

    partly_recovered_model = Model()
    partly_recovered_model.add_errors("docs", prediction="bug", row_count=100)
    partly_recovered_model.write_predictions()
    assert repository.run_gate("check").exit_code == 0


def test_added_correct_rows_do_not_meet_target_of_deleted_waiver(repository, editable_model):
    editable_model.edit_policy("task:", f"{WAIVERS_YAML}\ntask:")
    editable_model.add_errors("docs", prediction="bug", row_count=25)
    editable_model.write_predictions()
    assert repository.run_gate("accept", "--force").exit_code == 0
    repository.commit_changes()
    repository.merge_branch()

    repository.create_branch()
    Path("gate.yaml").write_text(yaml.safe_dump(load_policy_yaml() | {"waivers": []}))
    editable_model.y_true |= dict.fromkeys(range(5000, 6000), "docs")
    editable_model.write_predictions()
    assert repository.run_gate("accept", "--force").exit_code == 0
    repository.commit_changes()

    assert "still owed" in repository.run_ci().stdout


# Replacing the baseline


@pytest.mark.parametrize(
    "edit_rows",
    [
        lambda rows: [row.replace(",de", ",en") for row in rows],
        lambda rows: rows[5:],
        lambda rows: [re.sub(r",docs,docs", ",docs,bug", row) for row in rows],
        lambda rows: [re.sub(r",(\w+),\w+,", r",\1,\1,", row) for row in rows],
    ],
    ids=["one slice", "fewer rows", "a worse model", "a copy of the truth"],
)
def test_ci_fails_invalid_replacement_baseline(repository, edit_rows):
    header, *rows = Path("baseline.csv").read_text().splitlines()
    Path("baseline.csv").write_text("\n".join([header, *edit_rows(rows)]) + "\n")

    failed_checks = filter_checks(repository.run_ci().json, status="fail")

    assert "may not replace" in failed_checks[0]["message"]


@pytest.mark.parametrize("baseline_path", ["baseline.json", "no-ids.csv"])
def test_ci_fails_replacement_baseline_without_rows_or_ids(repository, baseline_path):
    repository.model.edit_policy("baseline: baseline.csv", f"baseline: {baseline_path}")
    assert repository.run_gate("accept", "--id-column", "").exit_code == 0
    repository.model.edit_policy("  id: id\n", "")

    failed_checks = filter_checks(repository.run_ci().json, status="fail")

    assert any("may not replace" in check["message"] for check in failed_checks)


def test_ci_fails_candidate_worse_than_replacement_baseline(repository):
    better_model = Model()
    better_model.fix_errors(100)
    better_model.write_predictions()
    assert repository.run_gate("accept").exit_code == 0

    report = repository.run_ci("--allow-loosening").json

    assert get_single_check(report, status="fail")["limit"] == "replacement"


def test_ci_reads_baseline_at_base_ref_when_new_path_has_symlink(repository, tmp_path_factory):
    repository.create_branch()
    external_directory = tmp_path_factory.mktemp("elsewhere")
    (external_directory / "inner").mkdir()
    (external_directory / "baseline.csv").write_bytes(Path("baseline.csv").read_bytes())
    os.symlink(external_directory / "inner", "link")
    add_sales_regression(repository.model)
    repository.model.write_predictions()
    assert repository.run_gate("accept", "--force").exit_code == 0
    repository.model.edit_policy("baseline: baseline.csv", "baseline: link/../baseline.csv")
    repository.commit_changes()

    report = repository.run_ci("--allow-loosening").json

    assert filter_checks(report, status="fail", label="sales")
