"""Turns the spans of OpenTelemetry and Langfuse traces into windows.

1. The readers put each `span` into the `collection`, since one trace may lie in several files.
2. `kinds` says which spans are model calls, agents and tools.
3. `reports` reads each call: its `usage`, and its `content`, whose `messages` and `blocks` come in
   the shapes of many libraries.
4. `duplicates` counts once a call that several spans report.
5. `trace_windows` sorts the calls of each trace into windows, and finds their parents.
"""
