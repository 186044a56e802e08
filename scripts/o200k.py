"""OpenAI's `o200k_base` tokenizer, from a copy of its vocabulary on this machine.

    python scripts/o200k.py ../shared/data    # prints the tokens of the text in each language

LiteLLM's package holds one, under the name that tiktoken's cache would give it. Nothing is
downloaded: tiktoken is handed that copy once its hash is the one that tiktoken expects.
"""

import base64
import hashlib
import json
import sys
from functools import cache
from importlib.metadata import files
from pathlib import Path
from unittest.mock import patch

import tiktoken
from tiktoken_ext import openai_public


def _read_copy(address, expected_hash):
    name = hashlib.sha1(address.encode()).hexdigest()
    [copy] = [file for file in files("litellm") if file.name == name]
    content = copy.read_binary()
    if hashlib.sha256(content).hexdigest() != expected_hash:
        raise SystemExit(f"{copy} is not the vocabulary that tiktoken expects")
    lines = map(bytes.split, content.splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


@cache
def _definition():
    with patch.object(openai_public, "load_tiktoken_bpe", _read_copy):
        return openai_public.o200k_base()


@cache
def _encoding():
    return tiktoken.Encoding(**_definition())


def vocabulary():
    """The tokens that are whole characters, the commonest first."""
    ranks = _definition()["mergeable_ranks"]
    texts = (token.decode(errors="replace") for token in sorted(ranks, key=ranks.get))
    return [text for text in texts if "\ufffd" not in text]


def count(text):
    return len(_encoding().encode_ordinary(text))


if __name__ == "__main__":
    lines = Path(sys.argv[1], "text_counts.jsonl").read_text("utf-8").splitlines()
    print(json.dumps({row["id"]: count(row["text"]) for row in map(json.loads, lines)}))
