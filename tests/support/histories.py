"""The Messages API's rules for a list of messages, written apart from the package's own checks."""


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def assert_valid_request(messages):
    assert [m["role"] for m in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
    awaited, ids = [], []
    for message in messages:
        blocks = blocks_of(message)
        assert blocks
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert not any("thinking" in block["type"] for block in blocks[1:])
        results = [block for block in blocks if block["type"] == "tool_result"]
        assert results == blocks[: len(results)]
        assert [result["tool_use_id"] for result in results] == awaited
        assert all(result["content"] for result in results if result.get("is_error"))
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids += awaited
    assert len(ids) == len(set(ids))
