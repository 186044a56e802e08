"""Decides whether one trace is within its budget, and why not.

1. `measures` reads the figures in `measure_table` off a trace.
2. `limits` holds them to fixed limits, and `baseline` to the stored figures.
3. `diagnosis` finds where the tokens went, and `advice` names the next step.

For a baseline, `snapshot` describes each window, with the `likeness` of its texts. `pairing` finds
its earlier self, `moves` compares their figures, and `lost_prompt` looks for a dropped system
prompt. `version_1` pairs the windows of an older file.

`run_diff` picks the figure that leads a failure. `fixed_causes` explains it from the stored texts,
and `message_causes` from each window's `contents` and `compactions`; `text_diff` and
`changed_blocks` show the text. `caching` judges the cache, by its `cache_misses` and by what is
`unsteady` by the `clock`.
`context_diff` and `partial_replay` give the same account where nothing is judged.

`history_checks` stands apart: it decides whether a list of messages is well formed.
"""
