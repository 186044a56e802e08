"""Decides whether one trace is within its budget, and why not.

1. `measures` reads the figures in `measure_table` off a trace, with `prices` for the cost.
2. `limits` holds them to fixed limits, and `baseline` to the stored figures.
3. `diagnosis` finds where the tokens went, and `advice` names the next step.

`history_checks` stands apart: it decides whether a list of messages is well formed.
"""
