"""Decides how many tokens each call holds, and how they divide among the parts of a context.

1. `pieces` cuts a request into pieces, and `request_counter` sizes each with one of the
   `counters/`, helped by `models` and `media`.
2. `usage_split` adjusts those sizes until they add up to the total that the provider reported.
   Where a replayed request has changed, `projection` works out that total.
3. `window_meter` does this for each call of a window, keeping `running_totals`. It counts the
   request itself where no total was reported, or where `truncation` finds that the server cut it.
4. `meter` does it for every window, and `build_trace` returns the `Trace`. In a transcript,
   `earlier_calls` holds estimates to the count of a later call.
5. `billing` gives its calls what they read from the simulated `cache/`, and their `prices`.

`tool_signatures` writes a tool as OpenAI's models read it. `former_estimate` weighs a trace again
for a version 1 baseline.
"""
