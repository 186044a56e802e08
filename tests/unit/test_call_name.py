import json

import pytest

from pytest_context.wording import call_name


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ('{"id": "doc-76", "pages": [1, 2]}', 'read(id="doc-76", pages=[1, 2])'),
        ("{}", "read()"),
        ("ls -l\n\x1b[2J", "read(ls -l \\x1b[2J)"),
    ],
)
def test_a_call_reads_as_code(arguments, name):
    assert call_name("read", arguments) == name


def test_a_long_text_gives_way_to_an_id_and_a_path_keeps_its_end():
    arguments = {"text": "word " * 900, "id": 7}
    assert call_name("write", json.dumps(arguments)).startswith('write(id=7, text="word')
    assert call_name("read", json.dumps({"path": "/deep" * 40 + "/a.py"})).endswith('/a.py")')
    assert len(call_name("f", json.dumps({f"key{n}": n for n in range(99)}))) == 80


@pytest.mark.parametrize("key", ["password", "note"])
def test_a_credential_is_blanked_before_it_is_cut(key):
    secret = "hunter2hunter2" if key == "password" else "sk-ant-api03-" + "Zx9" * 30
    assert secret[-9:] not in call_name("login", json.dumps({key: secret}))
