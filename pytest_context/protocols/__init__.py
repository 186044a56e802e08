"""Reads each provider's requests, responses and streams into one neutral form.

1. `registry` decides which API a request is for. Each API is one file, which fills in the record
   in `wire`: `anthropic_messages`, `openai_chat`, `openai_responses`, `gemini_generate` and
   `converse`. `unmeasured` recognises a model call on any other.
2. `openai`, `gemini`, `converse` and `langchain` translate their formats into Anthropic's.
3. `anthropic` reads that, with `blocks` for the content and `fields` for whatever is unknown.
   `caching` reads what only a prompt cache sees, and `claude_code/` what that program adds.
4. `event_streams` folds a stream into one body, which `responses` and `endings` read.
5. `server_state` adds what the provider kept or removed on its side, and `background_calls`
   pairs a call with the reply that is fetched later.

`credentials` finds the keys in a request, and `rewriting` changes the texts of a response.
`filler_calls` writes the tool calls of a sweep's filler in each API's form.
"""
