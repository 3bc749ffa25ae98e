"""Implement `--base-ref`, so that a change cannot pass by editing its own policy or baseline.

The terms that this package uses:

- The *change* is the work under review, such as a pull request, as it is in the working tree.
- The *base commit* is the commit from which the change started. The candidate is evaluated
  against the baseline at that commit.
- A *relaxation* is an edit that could let a worse model pass, such as a lower minimum. It fails
  the check unless a maintainer grants `--allow-loosening`.
- The *replacement* is the baseline file in the working tree, if the change has updated it.

Start at `hooks.py`. It calls `base_ref.py` before the inputs are loaded, and
`baseline_update.py` after the evaluation. `repository.py` runs git, and `commit.py` reads files.
"""
