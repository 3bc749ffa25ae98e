"""The steps of the GitHub Action, which `gate/cli/github_action.py` runs in this order.

1. `inputs.py` converts the Action's inputs to the arguments of `gate check`.
2. `checkout.py` configures git and fetches the base commit.
3. `publish.py` reports the result to the workflow, and uses `comment.py` for the pull request.
"""
