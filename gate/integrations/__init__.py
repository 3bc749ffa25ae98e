"""Connect the gate to the systems around it.

- `git` implements `--base-ref`, which evaluates a change against the policy and the baseline
  that it started from. Start at `git/pipeline.py`.
- `dvc` reads files that DVC tracks, for `--base-ref`.
- `github_action` adapts `gate check` to a GitHub workflow.
- `attestation` builds and verifies sign-off records.
"""
