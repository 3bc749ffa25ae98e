"""The policy: the YAML file that says what a candidate model must achieve.

docs/reference/policy.md describes the file. Start reading at `model`, which defines the immutable
`Policy` that the rest of the gate uses. `loader.load_policy` builds one in three stages:

1. `parser` converts YAML or a mapping to a tree of untyped nodes that have source locations.
2. `document` gives the nodes their types and validates them, both according to `schema`.
   `schema_errors` has the messages.
3. `validation` builds the `Policy`, and makes the checks that a schema cannot express. It reads
   the document through `reader`, and delegates sections to `limits`, `costs` and `waivers`.

The other modules work on a valid policy. `lint` finds questionable and unsupported settings,
`diff` finds the changes that relax a policy, `renames` handles renamed labels, and `editor`
modifies the text of a policy file.
"""
