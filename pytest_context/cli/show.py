"""`pytest-context show`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from pytest_context.analysis.budget.block_sizes import context_blocks, title_of
from pytest_context.cli.files import TraceLoader, add_model_option
from pytest_context.cli.output import warn, write
from pytest_context.counting.meter import Meter
from pytest_context.errors import UsageError
from pytest_context.exchange import Exchange
from pytest_context.trace import PART_NAMES, Call, Trace, conversation_of, exchange_of
from pytest_context.wording import counted, excerpt, plain, printable_lines, table

_HEADERS = ("call", "window", "model", "system", "tools", "history", "results", "context", "output")
_REPLY_WIDTH = 32


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "show",
        help="list the calls of a recording or transcript, or print what the model read in one",
        description="List the calls of a recording or transcript, or print what the model read.",
    )
    parser.set_defaults(run=_run)
    parser.add_argument("file", type=Path, metavar="FILE", help="a recording or a transcript")
    parser.add_argument("--call", type=int, metavar="N", help="print this call; the first is 1")
    add_model_option(parser)


def _run(options: argparse.Namespace) -> int:
    loader = TraceLoader(options.model)
    trace = loader.load([options.file])
    if options.call is None:
        write(_list_calls(trace))
    elif 1 <= options.call <= len(trace.calls):
        write(_describe_call(trace, options.call, loader.meter))
    else:
        raise UsageError(
            f"{options.file}: there is no call {options.call}. "
            f"It has {counted(len(trace.calls), 'call')}, numbered from 1"
        )
    for warning in loader.warnings:
        warn(warning)
    return 0


def _list_calls(trace: Trace) -> str:
    places = _places(trace)
    rows = [
        [
            str(number),
            places[exchange_of(call)],
            call.model,
            *(getattr(call.parts, name) for name in PART_NAMES),
            _context(call),
            call.output_tokens,
            call.source,
        ]
        for number, call in enumerate(trace.calls, 1)
    ]
    lines = table(rows, [*_HEADERS, "source"], labels=3).splitlines()
    replies = ["reply", "-------", *(_gist(exchange_of(call)) for call in trace.calls)]
    return "\n".join(f"{line}  {reply}" for line, reply in zip(lines, replies, strict=True))


def _places(trace: Trace) -> dict[Exchange, str]:
    places: dict[Exchange, str] = {}
    for window in trace.windows:
        conversation = conversation_of(window)
        places |= dict.fromkeys(conversation.turns, window.name)
        places |= dict.fromkeys(conversation.summaries, f"{window.name} (summary)")
    return places


def _context(call: Call) -> str:
    return f"{'<=' if call.upper_bound else ''}{call.context:,}"


def _gist(exchange: Exchange) -> str:
    """A few words of the reply, or else the tools that it calls."""
    reply = exchange.reply
    if reply is None or not reply.blocks:
        return _why_no_reply(exchange)
    if reply.text.strip():
        return excerpt(reply.text, _REPLY_WIDTH)
    if tools := dict.fromkeys(block.tool for block in reply.tool_calls):
        return plain(f"calls {', '.join(tools)}")
    return plain(f"({title_of(reply.blocks[-1])})")


def _why_no_reply(exchange: Exchange) -> str:
    if exchange.overflowed:
        return "(refused as too long)"
    return "(refused)" if exchange.rejected else "(no reply)"


def _describe_call(trace: Trace, number: int, meter: Meter) -> str:
    call = trace.calls[number - 1]
    exchange = exchange_of(call)
    model = f", to {call.model}" if call.model else ""
    opening = [
        plain(f"Call {number} of {len(trace.calls)}, in `{_places(trace)[exchange]}`{model}."),
        f"Its context is {_context(call)} tokens ({call.source}). "
        "The split into blocks is estimated.",
    ]
    if exchange.edited:
        opening.append("The server edited the request. This is what was left.")
    sections = ["\n".join(opening)]
    sections += [
        _section(f"{block.title}, {counted(block.tokens, 'token')}", block.text)
        for block in context_blocks(call, meter)
    ]
    if exchange.reply_blocks:
        sections.append(f"The reply is {counted(call.output_tokens, 'token')}.")
        sections += [_section(f"reply: {title_of(b)}", b.text) for b in exchange.reply_blocks]
    else:
        sections.append(_section(f"reply {_why_no_reply(exchange)}", ""))
    return "\n\n".join(sections)


def _section(title: str, text: str) -> str:
    """The text is indented, so that none of it can pass for a title."""
    lines = printable_lines(text).split("\n") if text else []
    return "\n".join([f"--- {plain(title)}", *(line and f"    {line}" for line in lines)])
