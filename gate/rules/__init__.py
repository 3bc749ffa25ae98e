"""Evaluation of a policy on the counts of two models, which yields check results and a verdict.

Start reading at `evaluator.evaluate_policy`, which applies these steps to one set of counts:

1. `capability` and `limits` evaluate each rule on the observed values.
2. `evidence` revises the results for sampling error, using `estimate`.
3. `unlabelled` and `recovery_targets` add their own limit checks.
4. `waivers` marks the failures that the policy accepts.
5. `sanity_checks` flags results that suggest a bug in the user's pipeline.

`run_evaluation.evaluate_counts` is the entry point of a whole check. It calls the
evaluator, and verifies that no change to the test set hides a regression (`test_set_edits`,
`sample_size`). `results` defines the output of every step.
"""
