import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.credentials import blank_credential_fields
from pytest_context.protocols.gemini_generate import GENERATE_CONTENT as GEMINI
from pytest_context.protocols.registry import identify
from pytest_context.protocols.responses import Response, read_reply, response_to, whole_body
from pytest_context.protocols.server_state import ServerThreads
from pytest_context.protocols.wire import Draft, ToolCall


def read(*contents, **fields):
    return PromptReader().read(GEMINI.to_messages_request({"contents": list(contents), **fields}))


def said(*parts, role="model"):
    return {"role": role, "parts": list(parts)}


def call(page, **fields):
    return {"functionCall": {"name": "read", "args": {"page": page}, **fields}}


def result(response, **fields):
    return {"functionResponse": {"name": "read", "response": response, **fields}}


def streamed(*chunks):
    text = "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)
    return Response(200, "text/event-stream", text.encode())


@pytest.mark.parametrize(
    ("path", "model", "stream"),
    [
        ("/v1beta/models/gemini-2.5-pro:generateContent", "gemini-2.5-pro", False),
        ("/v1/projects/p/locations/l/publishers/google/models/g:streamGenerateContent", "g", True),
        ("/v1/projects/p/locations/l/endpoints/12:generateContent", "endpoints/12", False),
        ("/v1beta/tunedModels/mine:generateContent", "tunedModels/mine", False),
    ],
)
def test_the_path_names_the_model(path, model, stream):
    assert identify("POST", path, "").implied == {"model": model, "stream": stream}


def test_a_request_that_is_no_turn_is_the_same_in_any_project():
    paths = ("/v1/projects/p/locations/l/cachedContents", "/v1/cachedContents")
    first, second = (identify("POST", path, "google-genai-sdk/3") for path in paths)
    assert first == second


@pytest.mark.parametrize(
    ("ids", "order"), [([{}] * 4, [0, 1]), ([{"id": i} for i in "abba"], [1, 0])]
)
def test_a_result_answers_the_call_with_its_id_or_else_the_first_with_its_name(ids, order):
    results = said(result({}, **ids[2]), result({}, **ids[3]), role="user")
    blocks = read(said(call(1, **ids[0]), call(2, **ids[1])), results).history.blocks()
    assert blocks[0].call_id != blocks[1].call_id
    assert [block.call_id for block in blocks[2:]] == [blocks[n].call_id for n in order]


def test_a_result_does_not_answer_a_call_of_an_earlier_turn():
    answer = said(result({}), role="user")
    *_, latest, answered = read(
        said(call(1), call(2)), answer, said(call(3)), answer
    ).history.blocks()
    assert answered.call_id == latest.call_id


def test_steadied_ids_keep_which_result_answers_which_call():
    def body(a, b):
        results = said(result({"x": 2}, id=b), result({"x": 1}, id=a), role="user")
        return {"contents": [said(call(1, id=a), call(2, id=b)), results]}

    steady = GEMINI.steadied(body("a", "b"))
    assert steady == GEMINI.steadied(body("c", "d"))
    before, after = (read(*each["contents"]).history.blocks() for each in (body("a", "b"), steady))
    assert before == after


@pytest.mark.parametrize(
    ("response", "text", "is_error"),
    [
        ({"output": "Far\nwest."}, "Far\nwest.", False),
        ({"error": "No key."}, "No key.", True),
        ({"side": "west"}, '{"side": "west"}', False),
        ({"error": None, "result": 1}, '{"error": null, "result": 1}', False),
    ],
)
def test_a_result_is_read_without_its_wrapper(response, text, is_error):
    [block] = read(said(result(response), role="user")).history.blocks()
    assert (block.text, block.is_error) == (text, is_error)


@given(st.lists(st.text("ab é", max_size=4), min_size=1), st.booleans())
def test_a_streamed_reply_reads_the_same_when_its_chunks_are_sent_back(pieces, is_signed):
    parts = [{"text": "Hm.", "thought": True}, *({"text": piece} for piece in pieces), call(1)]
    parts += [{"text": "", "thoughtSignature": "c2ln"}] if is_signed else []
    chunks = [{"candidates": [{"content": said(part)}]} for part in parts]
    response = streamed(*chunks, {"candidates": [{"finishReason": "STOP"}]})
    reply = read_reply(GEMINI, response)
    assert read(*map(said, parts)).history.messages() == [reply.message]
    assert reply.message.text == "".join(pieces)
    assert ("c2ln" in json.dumps(whole_body(GEMINI, response))) == is_signed


def test_geminis_schemas_become_json_schemas():
    pages = {"type": "ARRAY", "min_items": "1", "items": {"any_of": [{"type": "STRING"}]}}
    given = {"type": "OBJECT", "properties": {"type": {"ref": "#/defs/P"}}, "defs": {"P": pages}}
    pages = {"type": "array", "minItems": 1, "items": {"anyOf": [{"type": "string"}]}}
    schema = {
        "type": "object",
        "properties": {"type": {"$ref": "#/$defs/P"}},
        "$defs": {"P": pages},
    }
    declared = [{"name": "a", "parameters": given}, {"name": "b", "parametersJsonSchema": schema}]
    request = GEMINI.to_messages_request(
        {"tools": {"functionDeclarations": declared}, "generationConfig": {"responseSchema": given}}
    )
    assert [tool["input_schema"] for tool in request["tools"]] == [schema, schema]
    assert request["output_config"]["format"]["schema"] == schema


@pytest.mark.parametrize(
    ("mode", "names", "choice"),
    [
        ("ANY", ["a"], {"type": "tool", "name": "a"}),
        ("ANY", ["a", "b"], {"type": "any", "tools": [{"name": "a"}, {"name": "b"}]}),
        ("NONE", [], {"type": "none"}),
        ("VALIDATED", [], {"type": "auto"}),
    ],
)
def test_the_calling_mode_is_a_tool_choice(mode, names, choice):
    config = {"functionCallingConfig": {"mode": mode, "allowedFunctionNames": names}}
    assert read(toolConfig=config).settings["tool_choice"] == choice


def test_a_text_file_is_read_and_settings_are_not():
    data = base64.urlsafe_b64encode(b"Far west???>").decode()
    safety = [{"category": "HARM_CATEGORY_HATE_SPEECH", "threshold": "OFF"}]
    file = {"inlineData": {"mimeType": "text/plain", "data": data}}
    prompt = read(said(file, role="user"), safetySettings=safety)
    assert (prompt.texts(), prompt.extra) == (["Far west???>"], "")


@pytest.mark.parametrize(
    ("counts", "figures"),
    [
        ({"thoughts": 30, "total": 140, "cachedContent": 80}, (100, 40, 80)),
        ({"thoughts": 4, "total": 110}, (100, 10, 0)),
        ({"toolUsePrompt": 500, "total": 610}, (600, 10, 0)),
    ],
)
def test_usage_has_thinking_the_cache_and_googles_own_tools(counts, figures):
    counts = {
        f"{name}TokenCount": n for name, n in {"prompt": 100, "candidates": 10, **counts}.items()
    }
    ending = {"candidates": [{"finishReason": "STOP"}]}
    usage = read_reply(GEMINI, streamed(ending, {"usageMetadata": counts})).usage
    assert (usage.input_tokens, usage.output_tokens, usage.charges[0].cache_read) == figures
    assert usage.context == 100


def test_a_blocked_prompt_is_an_answer():
    assert read_reply(GEMINI, streamed({"promptFeedback": {"blockReason": "SAFETY"}})).complete


def test_a_request_that_names_a_context_cache_is_partial():
    assert ServerThreads().expand(GEMINI, {"contents": [], "cachedContent": "c/1"}).partial


def test_an_mcp_servers_address_and_headers_are_blanked():
    transport = {"url": "https://example.com/?k=one", "headers": {"x-team": "two"}}
    body = {"tools": [{"mcpServers": [{"name": "port", "streamableHttpTransport": transport}]}]}
    kept = json.dumps(blank_credential_fields(body))
    assert [word for word in ("port", "one", "two") if word in kept] == ["port"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_draft_is_read_back(stream):
    draft = Draft("1", "Aye.", {"a": ToolCall("read", {"page": 1})}, 7, 3)
    request = {"model": "g", "stream": stream}
    reply = read_reply(GEMINI, response_to(request, GEMINI, GEMINI.write_reply(draft, request)))
    assert [block.text for block in reply.message.blocks] == ["Aye.", '{"page": 1}']
    assert (reply.complete, reply.usage.context, reply.usage.output_tokens) == (True, 7, 3)
