"""Decides whether one trace is within its budget, and why not.

1. `measures` reads the figures in `measure_table` off a trace, with `prices` for the cost.
2. `limits` holds them to fixed limits, and `baseline` to the stored figures.
3. `diagnosis` finds where the tokens went, and `advice` names the next step.

For a baseline, `snapshot` describes each window, with the `likeness` of its texts. `pairing` finds
its earlier self, `moves` compares their figures, and `lost_prompt` looks for a dropped system
prompt. `version_1` pairs the windows of an older file.

`history_checks` stands apart: it decides whether a list of messages is well formed.
"""
