"""Build and verify sign-off records.

A sign-off record is an in-toto Statement that attests who approved which model, on which inputs
and with which report. `gate check --record` writes one, and `gate verify` checks it.

Start at `record.py`, which builds and reads a record in the format that `schema.py` defines.
`verification.py` checks one, using `digests.py` for the files and `report_diff.py` for the report.
Records that earlier releases wrote must still verify, so their keys and digests cannot change.
"""
