name: capability-gate
description: Fail the build when a classifier loses a class, even if its accuracy rises.
branding:
  icon: shield
  color: blue

inputs:
  policy:
    description: The policy file.
    default: gate.yaml
  baseline:
    description: The baseline's predictions, matrix or snapshot, if not the policy's `data.baseline`.
    default: ""
  candidate:
    description: The candidate's predictions or matrix, one run on each line, if not the policy's `data.candidate`.
    default: ""
  truth:
    description: Gold labels kept apart from the predictions.
    default: ""
  no-baseline:
    description: Judge a first model on absolute limits alone.
    default: "false"
  base-ref:
    description: >-
      The git ref whose policy and baseline this change may not loosen, or `none`.
      On a pull request it defaults to the commit that the change is merged into.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  allow-loosening:
    description: Only warn of a looser policy, and of edits to the test set that hide a drop.
    default: "false"
  new-baseline:
    description: Judge against this change's own baseline, for a first adoption or a new test set.
    default: "false"
  reports:
    description: Files to write, one a line; the suffix names the format.
    default: ""
  args:
    description: More flags for `gate check`. They are split as a shell would, but never run by one.
    default: ""
  comment:
    description: Keep one pull-request comment up to date. Needs the `pull-requests` write permission.
    default: "false"
  token:
    description: The token for the comment, and for fetching the base commit and its files.
    default: ${{ github.token }}
  working-directory:
    description: The folder that the paths are relative to.
    default: .

outputs:
  verdict:
    description: pass, fail, inconclusive or error.
    value: ${{ steps.check.outputs.verdict }}
  exit-code:
    description: The exit code of `gate check`.
    value: ${{ steps.check.outputs.exit-code }}
  lost:
    description: The lost classes, as a JSON list.
    value: ${{ steps.check.outputs.lost }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
      with:
        python-version: "3.15"
        update-environment: false

    # In a container, this Python does not find its own library unless it is told where.
    - name: Install the gate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "${PYTHON:-python3}" -I "$GITHUB_ACTION_PATH/action.py" install

    - id: check
      name: Check the candidate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_POLICY: ${{ inputs.policy }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_CANDIDATE: ${{ inputs.candidate }}
        GATE_TRUTH: ${{ inputs.truth }}
        GATE_NO_BASELINE: ${{ inputs.no-baseline }}
        GATE_BASE_REF: ${{ inputs.base-ref }}
        GATE_ALLOW_LOOSENING: ${{ inputs.allow-loosening }}
        GATE_NEW_BASELINE: ${{ inputs.new-baseline }}
        GATE_REPORTS: ${{ inputs.reports }}
        GATE_ARGS: ${{ inputs.args }}
        GATE_COMMENT: ${{ inputs.comment }}
        GATE_TOKEN: ${{ inputs.token }}
        GATE_MATRIX: ${{ toJSON(matrix) }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "${PYTHON:-python3}" -I "$GITHUB_ACTION_PATH/action.py" check
