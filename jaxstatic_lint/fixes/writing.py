"""Writes the files that a fix spans: all of them, or none."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxstatic_lint.fixes.apply import FileChange


def write_together(changes: Sequence[FileChange]) -> None:
    """Raises an `OSError` whose `filename` is the file at fault, and then leaves every file as it was."""
    staged: list[tuple[FileChange, Path, Path]] = []
    with contextlib.ExitStack() as leftovers:
        for change in changes:
            with _blaming(change):
                target = Path(os.path.realpath(change.path))
                new = _written_beside(target, change.after, leftovers)
                staged.append((change, target, new))
        # The old contents are on disk before any file is replaced, so going back needs no free space.
        backups = []
        for change, target, _ in staged:
            with _blaming(change):
                if change is not changes[-1]:
                    backups.append(_written_beside(target, change.before, leftovers))
                if target.read_bytes() != change.before:
                    raise OSError(errno.EBUSY, "the file changed while it was being fixed")
        with contextlib.ExitStack() as undo:
            for index, (change, target, new) in enumerate(staged):
                with _blaming(change):
                    os.replace(new, target)
                if index < len(backups):
                    undo.callback(os.replace, backups[index], target)
            undo.pop_all()


@contextlib.contextmanager
def _blaming(change: FileChange) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), change.path) from error


def _written_beside(target: Path, content: bytes, leftovers: contextlib.ExitStack) -> Path:
    """A temporary file with the owner and the permissions of `target`."""
    import tempfile

    status = target.stat()
    if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=".jaxstatic-", suffix=".tmp")
    temporary = Path(name)
    leftovers.callback(temporary.unlink, missing_ok=True)
    with open(handle, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(handle)
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):  # Only root may give a file away.
            os.chown(temporary, status.st_uid, status.st_gid)
    temporary.chmod(stat.S_IMODE(status.st_mode))
    return temporary
