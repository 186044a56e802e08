"""`pytest-context diff`."""

import argparse
import os
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_context.cli.comparison import Comparison, Finding
from pytest_context.cli.files import TraceLoader, add_model_option
from pytest_context.cli.output import UNREADABLE, tell, warn, write
from pytest_context.errors import UsageError
from pytest_context.storage.context_files import context_files
from pytest_context.storage.git_files import GitFiles
from pytest_context.wording import plain


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "diff",
        help="say what changed between two recordings, transcripts, baselines or folders",
        description="Say what changed between two recordings, transcripts, baselines or folders.",
        epilog="Exit status: 0 whether or not anything changed, 2 a file could not be read.",
        usage="%(prog)s OLD NEW [--model MODEL]\n       %(prog)s --git REF [PATH] [--model MODEL]",
    )
    parser.set_defaults(run=_run)
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder of tests' files"
    )
    parser.add_argument(
        "--git", metavar="REF", help="compare PATH (default .) at this commit with the working tree"
    )
    add_model_option(parser)


def _run(options: argparse.Namespace) -> int:
    loader, paths = TraceLoader(options.model), options.paths
    if options.git is None and len(paths) == 2:
        return _diff_paths(paths[0], paths[1], loader)
    if options.git is not None and len(paths) <= 1:
        return _diff_git(options.git, paths[0] if paths else Path(), loader)
    raise UsageError("diff takes OLD and NEW, or --git REF and at most one PATH")


def _diff_paths(old: Path, new: Path, loader: TraceLoader) -> int:
    if not old.is_dir() and not new.is_dir():
        return _diff({new: old}, {new: new}, loader, is_one_file=True)
    for path, other in ((old, new), (new, old)):
        if not path.is_dir():
            cause = f"it is a file, and {other} is a folder" if path.exists() else "no such folder"
            raise UsageError(f"{path}: {cause}")
    before, after = (
        {new / name: path for name, path in context_files(root).items()} for root in (old, new)
    )
    if before and after and before.keys().isdisjoint(after):
        warn(
            f"no file has the same path under {old} and {new}. Give two folders of the same kind, "
            "such as two __context__ folders"
        )
    return _diff(before, after, loader, is_one_file=False)


def _diff_git(ref: str, path: Path, loader: TraceLoader) -> int:
    files = GitFiles(ref, path)
    shown = Path(os.path.relpath(files.folder))
    with TemporaryDirectory(prefix="pytest-context-") as folder:
        before = {shown / name: copy for name, copy in files.copy_changed(Path(folder)).items()}
        after = {shown / name: files.folder / name for name in files.now}

        def as_named(message: str) -> str:
            here = f"{shown}{os.sep}" if shown.parts else ""
            message = message.replace(f"{folder}{os.sep}", f"{ref}:{here}")
            return message.replace(f"{files.folder}{os.sep}", here)

        return _diff(before, after, loader, is_one_file=files.is_one_file, as_named=as_named)


def _diff(
    old: Mapping[Path, Path],
    new: Mapping[Path, Path],
    loader: TraceLoader,
    *,
    is_one_file: bool,
    as_named: Callable[[str], str] = str,
) -> int:
    """`as_named` gives a message the paths that the user knows, in place of those that we read."""
    comparison = Comparison(old, new, loader)
    comparison.compare(is_one_file=is_one_file)
    if sections := list(_sections(comparison)):
        write("\n\n".join(sections))
    elif not comparison.errors:
        write("Nothing changed." if new else "There is no recording or baseline on either side.")
    for warning in loader.warnings:
        warn(as_named(warning))
    for error in comparison.errors:
        tell(as_named(error))
    return UNREADABLE if comparison.errors else 0


def _sections(comparison: Comparison) -> Iterator[str]:
    by_cause = defaultdict(list)
    for finding in comparison.findings:
        by_cause[finding.difference.cause].append(finding)
    yield from map(_change, sorted(by_cause.values(), key=len, reverse=True))
    for title, places in (
        ("New", comparison.added),
        ("Gone", comparison.gone),
        ("Baselines of sweeps that changed", comparison.sweep_baselines),
        ("Rewritten, with no change in figures or prompts", comparison.rewritten),
    ):
        if places:
            yield "\n".join([f"{title}:", *(f"  {_place(*each)}" for each in places)])


def _change(findings: list[Finding]) -> str:
    """One change, with the figures of the first place that shows it."""
    first, *others = findings
    parts = [f"{first.difference.headline}\n  in {_place(first.place, first.note)}"]
    if first.difference.detail:
        parts.append(textwrap.indent(first.difference.detail, "  "))
    if others:
        listed = (f"    {_place(each.place, each.note)}" for each in others)
        parts.append("\n".join([f"  The same change shows in {len(others):,} more:", *listed]))
    return "\n\n".join(parts)


def _place(path: Path, note: str) -> str:
    return plain(f"{path}: {note}" if note else str(path))
