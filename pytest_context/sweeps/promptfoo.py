"""A promptfoo Python provider as the system of a sweep."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from pytest_context.content import Json
from pytest_context.errors import ContextError, UsageError
from pytest_context.sweeps.trial import Trial
from pytest_context.wording import excerpt, plain

_VARIABLE = re.compile(r"\{\{\s*(\w+(?:\.\w+)*)\s*\}\}")
_OTHER_SYNTAX = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)


def from_promptfoo(
    call_api: Callable[[str, Json, Json], Any],
    prompt: str | Callable[[Json], object],
    length_var: str = "length",
    *,
    vars: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Callable[[Trial], Any]:
    """A system that calls `call_api(prompt, options, context)` and returns its `output`.

    `context["vars"]` holds `vars`, the trial's length under `length_var`, and its `seed`.
    `options["config"]` is `config`, with promptfoo's `basePath` unless it has one. `prompt` is a
    template, or a function of `context`.
    """
    __tracebackhide__ = True
    if not callable(call_api) or not (isinstance(prompt, str) or callable(prompt)):
        raise UsageError(
            "from_promptfoo() takes the provider's function, then a prompt's text or function"
        )
    if length_var == "seed":
        raise UsageError('length_var cannot be "seed": the seed goes under that name')
    name = getattr(call_api, "__name__", type(call_api).__name__)
    wants_filler = isinstance(prompt, str) and "filler" in _VARIABLE.findall(prompt)
    supplied = {"basePath": str(_base_path(call_api))}
    raw = prompt if isinstance(prompt, str) else getattr(prompt, "__name__", type(prompt).__name__)

    def arguments(trial: Trial) -> tuple[str, Json, Json]:
        __tracebackhide__ = True
        variables = {**_copied(vars), length_var: trial.length, "seed": trial.seed}
        for key, value in _copied({"task": trial.task, "case": trial.case}).items():
            if value is not None:
                variables.setdefault(key, value)
        if wants_filler and "filler" not in variables:
            variables["filler"] = "\n\n".join(document.text for document in trial.filler)
        context = {
            "vars": variables,
            "prompt": {"raw": raw, "label": raw, "config": {}},
            "test": {"vars": _copied(variables), "assert": [], "options": {}, "metadata": {}},
            "repeatIndex": trial.repeat,
        }
        text = _rendered(prompt, variables) if isinstance(prompt, str) else _text(prompt(context))
        return text, {"id": name, "config": supplied | _copied(config)}, context

    def system(trial: Trial) -> Any:
        __tracebackhide__ = True
        return _output(call_api(*arguments(trial)), trial, name)

    async def async_system(trial: Trial) -> Any:
        __tracebackhide__ = True
        return _output(await call_api(*arguments(trial)), trial, name)

    forms = (call_api, inspect.unwrap(call_api), type(call_api).__call__)
    chosen = async_system if any(map(inspect.iscoroutinefunction, forms)) else system
    chosen.__name__ = chosen.__qualname__ = name
    return chosen


def _base_path(call_api: Any) -> Path:
    """The folder of the nearest promptfoo configuration above the provider, or else its own."""
    while isinstance(call_api := inspect.unwrap(call_api), partial):
        call_api = call_api.func
    function = call_api if inspect.isroutine(call_api) else type(call_api).__call__
    file = getattr(inspect.unwrap(function), "__globals__", {}).get("__file__")
    own = Path(file).absolute().parent if file else Path.cwd()
    return next((each for each in (own, *own.parents) if any(each.glob("promptfooconfig.*"))), own)


def _copied(values: Mapping[str, Any] | None) -> Json:
    """promptfoo gives each call its own data, so a provider feels free to change it."""
    return {
        name: deepcopy(value) if isinstance(value, dict | list) else value
        for name, value in (values or {}).items()
    }


def _rendered(template: str, variables: Json) -> str:
    """In a JSON prompt, such as a list of chat messages, values are escaped to keep it JSON."""
    __tracebackhide__ = True
    try:
        in_json = isinstance(json.loads(template), list | dict)
    except ValueError:
        in_json = False
    if unsupported := _OTHER_SYNTAX.search(_VARIABLE.sub("", template)):
        raise UsageError(
            f"from_promptfoo() fills in only {{{{variables}}}}, not {excerpt(unsupported[0])}: "
            "pass a function of `context` that returns the prompt"
        )

    def value(match: re.Match[str]) -> str:
        __tracebackhide__ = True
        found: Any = variables
        for key in match[1].split("."):
            if not isinstance(found, Mapping) or key not in found:
                raise UsageError(
                    f"the prompt uses {match[0]}, but the variables are {sorted(variables)}: "
                    "give it in vars=, or name it as length_var="
                )
            found = found[key]
        return json.dumps(_text(found), ensure_ascii=False)[1:-1] if in_json else _text(found)

    return _VARIABLE.sub(value, template)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _output(response: object, trial: Trial, name: str) -> Any:
    __tracebackhide__ = True
    if not isinstance(response, Mapping):
        raise UsageError(
            f'{name} returned a value of type {type(response).__name__}, not a dict with "output" '
            'or "error"'
        )
    if usage := response.get("tokenUsage"):
        _declare(usage, trial, name)
    if error := response.get("error"):
        raise ContextError(f"{name} returned an error: {plain(str(error))}")
    if response.get("output") is None:
        raise UsageError(f'{name} returned neither "output" nor "error", only {[*response]}')
    return response["output"]


def _declare(usage: Any, trial: Trial, name: str) -> None:
    __tracebackhide__ = True
    try:
        total, read, written = (round(usage.get(k) or 0) for k in ("total", "prompt", "completion"))
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise UsageError(
            f"{name} returned the tokenUsage {plain(repr(usage))}: it takes numbers under "
            '"prompt", "completion" and "total"'
        ) from None
    read = read or max(0, total - written)
    written = max(written, total - read)
    if read or written:
        trial.add_usage(input_tokens=read, output_tokens=written)
