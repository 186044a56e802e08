"""Observes, records and replays an unmodified agent's model calls.

1. `observation` starts the `patches/` for one test. The `proxy/` brings other processes' calls.
2. Each request is read (`http_request`, `body_cache`) and given to a `scope`: the test's own, or
   that of a `trial_attempt`.
3. `replay` answers it from the recording, and `request_diff` says what has changed, unless only
   its `completion_order` has. A changed request gets the `fitted_reply` of one of its
   `counterparts`, chosen by `resemblance`, with any `renamed_tools` and their `relabelling`. A
   live request goes out under the `spend_cap`, and is a `pending_response` until its last byte. A
   `script/` answers in the place of both. Replay mode refuses a call from `outside` any test.
4. `failures` remembers what went wrong, since the agent may swallow the exception.
5. `gaps` has what makes a trace unfit to judge: a call that was not measured, one still running in
   the `background`, or a `broken_replay`. `refusals` and `excluded` decide what else is in it.
6. The `recorder` stores each call without its credentials. `adapted_replay` fits a recording to
   today's secrets, and by `relocation` to today's `folders`. `claude_code_replay` gives that
   program today's ids, and its replies in their `reply_order`.
"""
