"""Observes, records and replays an unmodified agent's model calls.

1. `observation` starts the `patches/` for one test. The `proxy/` brings other processes' calls.
   Replay mode refuses a call from `outside` any test.
2. Each request is read (`http_request`, `body_cache`) and given to a `scope`: the test's own, or
   that of a `trial_attempt`. There it is an `observed_call`, and is in the trace unless `excluded`.
3. A live request goes out under the `spend_cap`, is a `pending_response` until its last byte, and
   adds to the `live_spend`. The `recorder` stores it without its credentials.
4. `replay` answers from the recording instead, and `request_diff` says what has changed, unless
   only the `completion_order` has. A changed request gets the `fitted_reply` of one of its
   `counterparts` in the `recorded_windows`, chosen by `resemblance`, with any `renamed_tools`.
5. `adapted_replay` first fits the recording to today's secrets, with `former_secrets`, and by
   `relocation` to today's `folders`. `claude_code_replay` gives that program today's ids, and its
   replies in their `reply_order`.
6. A `script/` answers with no recording. `planning` replays to find what a live run would send.
7. `failures` remembers what went wrong, since the agent may swallow the exception. `gaps` has what
   makes a trace unfit to judge, such as a call that was not measured or a `broken_replay`.
"""
