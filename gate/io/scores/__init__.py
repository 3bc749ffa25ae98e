"""Validate a model's scores, and derive its predictions from them.

A score is the number that a model gives a label, usually a probability. Start reading at
`decisions`. `config` determines how the scores are to be interpreted, `label_order` which label
each score belongs to, and `thresholds` parses the threshold option.
"""
