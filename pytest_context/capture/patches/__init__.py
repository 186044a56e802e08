"""Every change that is made to another package. Each lasts for one test.

`patcher` applies and undoes them: `httpx_transport` sees the requests, `langchain_callbacks` the
calls that LangChain makes, `threads` carries the scope along, and `api_keys` lets a replay run
without a key.
"""
