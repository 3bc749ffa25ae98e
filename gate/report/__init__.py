"""Turn the evaluation of a policy into a report, and render the report in each output format.

The data passes through these modules in order:

- `diagnostics` collects what explains a verdict: examples, the likeliest cause and thresholds.
- `builder` makes the report, whose `data.ReportData` derives the values that all formats share.
- `messages` words those values, in the same sentences for every format.
- `formats` lays the sentences out as text, Markdown, HTML, JUnit XML or JSON.

`model.Report` is the result of `gate.check`, and `snapshot.Snapshot` that of `gate.score`.
"""
