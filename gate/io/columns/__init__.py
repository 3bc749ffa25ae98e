"""Assign a role to each column of a table.

A role is what a column means to the gate: `id`, `truth`, `prediction`, `count`, `group`, `weight`,
the scores, or a slice column. A role is declared by an option or the policy, or inferred from the
column's name. Most checks of cell values look only at the table's head, its first rows. Where a
table has two plausible interpretations, the error names the setting that selects one.

Start reading at `inference`, which runs the steps in order. `roles` defines the result.
"""
