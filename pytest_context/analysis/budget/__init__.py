"""Decides whether one trace is within its budget, and why not.

1. `measures` reads the figures in `measure_table` off a trace, with the results that were too large
   to be sent, its `spills`. `unseen` bounds those that a saved trace does not show.
2. `limits` holds them to fixed limits, and `baseline` to the stored figures. `cached_share`
   holds the cache to a floor.
3. `diagnosis` finds where the tokens went, and `advice` names the next step.

Against a baseline:

1. `snapshot` describes each window: the `likeness` of its texts, its `contents`, its `compactions`
   and its `block_list`.
2. `pairing` finds its earlier self, or `version_1` does for an older file. The two are then
   `counterparts`.
3. `moves` compares their figures, and `lost_prompt` looks for a dropped system prompt. `caching`
   judges the cache, by its `cache_misses` and by what is `unsteady` by the `clock`.
4. `run_diff` picks the figure that leads a failure. `fixed_causes` and `message_causes` explain it,
   and `text_diff` and `changed_blocks` show the text.

`context_diff` and `partial_replay` give the same account where nothing is judged.

For the reports, `spend` and `footprint` sum a test up. `trace_data` describes it for the HTML page:
its `block_sizes`, its `new_blocks` and `grown_blocks`, and the page's `opening`.

`history_checks` stands apart. It holds messages to the `history_rules` and to `thinking_binding`.
"""
