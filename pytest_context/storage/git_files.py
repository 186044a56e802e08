"""The files under a path as they were at a commit, and as they are in the working tree."""

import os
import subprocess
from pathlib import Path

from pytest_context.errors import UsageError
from pytest_context.storage.context_files import is_context_file
from pytest_context.wording import excerpt, plain


class GitFiles:
    """The recordings and baselines under a folder, or one file of any kind.

    `then` and `now` are their paths from `folder`. New files count unless git ignores them.
    """

    def __init__(self, ref: str, path: Path) -> None:
        whole = Path(os.path.realpath(path))
        # The path itself may have been deleted since.
        self.folder = next(each for each in (whole, *whole.parents) if each.is_dir())
        self._name = whole.relative_to(self.folder)
        try:
            self._git("rev-parse", "--git-dir")
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        self._commit = self._find_commit(ref)
        stored = self._list("ls-tree", "-r", "--name-only", self._commit)
        if not stored and not whole.exists():
            raise UsageError(f"{path}: there is no such file or folder, now or at {plain(ref)}")
        self.is_one_file = whole.is_file() or self._name in stored
        if self.is_one_file:
            self.then, present = stored & {self._name}, {self._name}
        else:
            listed = self._list("ls-files", "--cached", "--others", "--exclude-standard")
            self.then, present = (
                {name for name in names if is_context_file(self.folder / name)}
                for names in (stored, stored | listed)
            )
        self.now = {name for name in present if (self.folder / name).is_file()}

    def copy_changed(self, destination: Path) -> dict[Path, Path]:
        """Where to read each file of `then`. Only those that have changed are copied there."""
        changed = self._list("diff", "--name-only", "--relative", "--no-renames", self._commit)
        places = {name: self.folder / name for name in self.then}
        for name in self.then & self.now & changed:
            # With the filters of a checkout, since large recordings may be kept in Git LFS.
            content = self._git("cat-file", "--filters", f"{self._commit}:./{name.as_posix()}")
            places[name] = destination / name
            places[name].parent.mkdir(parents=True, exist_ok=True)
            places[name].write_bytes(content)
        return places

    def _find_commit(self, ref: str) -> str:
        """Its hash, so that no later command sees the user's own spelling."""
        # git would take the first for an option, and the second for "all but".
        if ref.startswith(("-", "^")):
            raise UsageError(f"{excerpt(ref)} is not a commit: a ref cannot begin with {ref[0]}")
        try:
            # In two steps, since a ref such as `:/text` takes all that follows it as its text.
            found = self._git("rev-parse", "--verify", ref).decode().strip()
            return self._git("rev-parse", "--verify", f"{found}^{{commit}}").decode().strip()
        except UsageError:
            raise UsageError(
                f"git knows no commit {excerpt(ref)}. In a shallow clone, fetch it first"
            ) from None

    def _list(self, command: str, *options: str) -> set[Path]:
        listing = self._git(command, "-z", *options, "--", self._name.as_posix())
        return {Path(os.fsdecode(name)) for name in listing.split(b"\0") if name}

    def _git(self, *arguments: str) -> bytes:
        command = ["git", "--literal-pathspecs", "--no-optional-locks", *arguments]
        try:
            run = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        except OSError as error:
            raise UsageError(f"could not run git: {error.strerror}") from None
        if run.returncode:
            cause = run.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise UsageError(f"git: {plain(cause.removeprefix('fatal: '))}")
        return run.stdout
