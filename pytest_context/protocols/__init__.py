"""Reads each provider's requests, responses and streams into one neutral form.

1. `registry` decides which protocol a request speaks. `wire` has the record that describes one.
2. `anthropic`, `openai`, `gemini` and `converse` read its body. `langchain` reads LangChain's
   messages. `blocks` reads the content of them all, and `fields` whatever is unknown in it.
   `caching` reads what only a prompt cache sees, and `claude_code/` what that program adds.
3. `event_streams` folds a stream into one body, which `responses` reads.
4. `server_state` adds what the provider kept or removed on its side.
5. `reply_edits`, `whole_bodies` and `unfolding` turn a recorded reply into another response.
   `drafts` writes a scripted one. `gemini` and `converse` have their own.
6. `errands` writes the tool calls of a sweep's filler in each API's form.
"""
