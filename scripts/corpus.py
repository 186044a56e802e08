"""Texts to fit the estimate on. None comes from the data on which its accuracy is reported."""

import argparse
import base64
import gettext
import json
import random
import string
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

MAIN_LANGUAGES = "ar de es fr hi it ja ko pt_BR ru zh_CN"
OTHER_LANGUAGES = (
    "bg bn ca cs da el fa fi gu he hu id ka kn ml mr nb nl pa pl ro sv ta te th tr uk vi zh_TW"
)
# These two were cut from recordings that also supply anthropic_usage.jsonl.
_EXCLUDED_TRANSCRIPTS = ("anthropic_messages",)


def folders(description: str) -> tuple[Path, Path]:
    """The arguments of `collect`, from the command line."""
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"))
    arguments = parser.parse_args()
    return arguments.data, arguments.locales


def collect(
    data: Path, locales: Path, without: tuple[str, ...] = _EXCLUDED_TRANSCRIPTS
) -> dict[str, list[str]]:
    """Samples of a few hundred characters, by kind of text. `without` names transcript folders."""
    rng = random.Random(0)
    library = Path(sysconfig.get_path("stdlib"))
    packages = Path(sysconfig.get_path("purelib"))
    transcripts = data / "transcripts"
    documents = list(_documents(transcripts, without))
    sources = {
        "code": (_read(library.glob("*.py")), 1500),
        "manual": (list(topics.values()), 500),
        "markdown": (_read(packages.glob("*.dist-info/METADATA")), 700),
        "agent text": (sorted(set(_agent_texts(documents))), 1500),
        "json": (list(_json_texts(documents)), 1200),
        "tools": (list(_tool_texts(transcripts / "mcp")), 500),
    }
    for language in MAIN_LANGUAGES.split():
        sources[language] = (_translations(locales / language), 300)
    for language in OTHER_LANGUAGES.split():
        sources[language] = (_translations(locales / language), 60)
    samples = {kind: _slices(texts, n, rng) for kind, (texts, n) in sources.items() if texts}
    for kind, make in SYNTHETIC.items():
        samples[kind] = [make(rng) for _ in range(120)]
    samples["any script"] = [_any_script(page, rng) for page in range(256) if page >> 3 != 27]
    return samples


def every_language(locales: Path) -> dict[str, list[str]]:
    """Samples of each language that has catalogues, however few."""
    rng = random.Random(0)
    found = {path.name: _translations(path) for path in sorted(locales.iterdir())}
    samples = {language: _slices(texts, 150, rng) for language, texts in found.items() if texts}
    return {language: texts for language, texts in samples.items() if texts}


def _slices(texts: list[str], number: int, rng: random.Random) -> list[str]:
    whole = "\n".join(texts)
    starts = (rng.randrange(len(whole)) for _ in range(min(number, len(whole) // 300)))
    return [whole[start : start + rng.randint(200, 600)] for start in starts]


def _read(paths: Iterator[Path]) -> list[str]:
    return [path.read_text("utf-8", "replace")[:30_000] for path in sorted(paths)]


def _translations(folder: Path) -> list[str]:
    """Whole sentences from a language's message catalogues."""
    sentences = set()
    for path in folder.glob("LC_MESSAGES/*.mo"):
        with path.open("rb") as file:
            try:
                catalogue = gettext.GNUTranslations(file)._catalog
            except (OSError, ValueError, IndexError):
                continue
        sentences |= {
            " ".join(text.split())
            for english, text in catalogue.items()
            if len(english) > 50 and not set(text) & set("%_<=") and "--" not in text
        }
    return sorted(sentences)


def _documents(transcripts: Path, without: tuple[str, ...]) -> Iterator[object]:
    for path in sorted(transcripts.glob("*/*.json*")):
        if path.parent.name not in without:
            text = path.read_text("utf-8")
            yield from map(json.loads, text.splitlines() if path.suffix == ".jsonl" else [text])


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _agent_texts(documents: list[object]) -> Iterator[str]:
    for document in documents:
        yield from (text for text in _strings(document) if len(text) > 40 and " " in text)


def _json_texts(documents: list[object]) -> Iterator[str]:
    styles = [{}, {"indent": 2}, {"separators": (",", ":")}]
    for number, document in enumerate(documents):
        yield json.dumps(document, ensure_ascii=False, **styles[number % 3])[:6000]


def _tool_texts(catalogues: Path) -> Iterator[str]:
    for path in sorted(catalogues.glob("*.json")):
        for tool in json.loads(path.read_text("utf-8"))["tools"]:
            shown = {key: tool.get(key) for key in ("description", "name")}
            yield json.dumps({**shown, "parameters": tool["inputSchema"]}, ensure_ascii=False)


def _any_script(page: int, rng: random.Random) -> str:
    """Random characters of one block, so that scripts with no sample still get a price."""
    first = max(page * 256, 0xA1)
    return " ".join(
        "".join(chr(rng.randint(first, page * 256 + 255)) for _ in range(4)) for _ in range(3)
    )


def _numbers(rng: random.Random) -> str:
    separator = rng.choice([",", ", ", "\t", " | ", " "])
    return "\n".join(
        separator.join(
            str(round(rng.uniform(-10, 10 ** rng.randint(1, 7)), rng.choice([None, 2, 5])))
            for _ in range(5)
        )
        for _ in range(8)
    )


def _emoji(rng: random.Random) -> str:
    choices = [*map(chr, range(0x1F300, 0x1F650)), *"✅❌✨⭐⚡" * 20]
    return rng.choice(["", " ", " ok "]).join(rng.choices(choices, k=30))


SYNTHETIC = {
    "uuids": lambda rng: rng.choice(["\n", ", ", '", "']).join(
        str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(8)
    ),
    "hex": lambda rng: "\n".join(rng.randbytes(20).hex() for _ in range(6)),
    "base64": lambda rng: base64.b64encode(rng.randbytes(240)).decode(),
    "random letters": lambda rng: "".join(rng.choices(string.ascii_lowercase + " ", k=200)),
    "random capitals": lambda rng: "".join(rng.choices(string.ascii_uppercase, k=40)),
    "whitespace": lambda rng: "".join(rng.choice("  \t\n") * rng.randint(1, 3) for _ in range(150)),
    "numbers": _numbers,
    "emoji": _emoji,
}
