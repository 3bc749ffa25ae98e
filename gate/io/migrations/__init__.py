"""Everything that the gate knows about the files that earlier releases wrote.

Each module converts one kind of stored file to the form that this release writes, so that the code
outside this package handles only that form. `tests/stored` holds samples from each release.
"""
