"""The built-in readers of saved files. `loading` has the order in which they are tried.

- `recordings`, with `recording_windows`: our own.
- `cassettes`, with `cassette_bodies`: VCR's.
- `langfuse` and `opentelemetry`: traces.
- `claude_code`, with `claude_code_rows` and `claude_code_results`: its logs.
- `message_logs`, with `message_series`: message lists and request bodies.
- `tool_catalogue`: lists of tools.
"""
