"""An overlay made in Python: changed files are copies in the scratch space, and deleted ones are marked.

All state is on disk, so that a run's processes share it. Paths are those that the program sees, made
absolute by `resolve`. This keeps programs working; it is the kernel or `guard.py` that keeps files safe.
"""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator

_MOST_LINKS = 40


def failure(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _upwards(path: str) -> Iterator[str]:
    while path != (parent := os.path.dirname(path)):
        yield path
        path = parent


class Shadow:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self.copies = os.path.join(scratch, "copies")
        self._marks = os.path.join(scratch, "deleted")

    @property
    def is_empty(self) -> bool:
        return not os.path.exists(self.copies)

    def is_exempt(self, path: str) -> bool:
        is_device = path.startswith(("/dev/", "/proc/")) and not is_within(path, "/dev/shm")
        return is_device or is_within(path, self._scratch)

    def copy_of(self, path: str) -> str:
        drive, rest = os.path.splitdrive(path)
        return path if self.is_exempt(path) else os.path.normpath(f"{self.copies}/{drive.rstrip(':')}/{rest}")

    def seen_as(self, real: str) -> str:
        """The inverse of `copy_of`."""
        if not is_within(real, self.copies):
            return real
        rest = real[len(self.copies) :]
        return f"{rest[1:2]}:{rest[2:]}" if os.name == "nt" else rest or "/"

    def resolve(self, path: str, *, follow: bool) -> str:
        """Without links, as the program sees them. With `follow`, the last part is none either."""
        pending = [path if os.path.isabs(path) else os.path.join(os.getcwd(), path)]
        current, links = "", 0
        while pending:
            head, name = os.path.split(part := pending.pop())
            if head == part:
                current = head or current
            elif head:
                pending += [name, head]
            elif name == os.pardir:
                current = os.path.dirname(self.seen_as(current))
            elif name != os.curdir:
                below = os.path.join(current, name)
                below = below if below == self.copies else self.seen_as(below)
                is_device = self.is_exempt(below) and not is_within(below, self._scratch)
                if (follow or pending) and not is_device and os.path.islink(link := self.locate(below)):
                    if (links := links + 1) > _MOST_LINKS:
                        raise failure(errno.ELOOP, path)
                    pending.append(os.readlink(link))
                else:
                    current = below
        return self.seen_as(current)

    def locate(self, path: str) -> str:
        """Where to read `path`. A folder that is in both places is the original."""
        copy = self.copy_of(path)
        is_copy = os.path.lexists(copy) and not (os.path.isdir(copy) and os.path.isdir(path))
        return copy if is_copy or self._is_deleted(path) else path

    def names_in(self, folder: str) -> list[str]:
        names, copy = os.listdir(self.locate(folder)), self.copy_of(folder)
        if copy == folder or not os.path.isdir(copy):
            return names
        names = list(dict.fromkeys([*names, *os.listdir(copy)]))
        return [name for name in names if os.path.lexists(self.locate(os.path.join(folder, name)))]

    def for_creating(self, path: str) -> str:
        if os.path.lexists(self.locate(path)):
            raise failure(errno.EEXIST, path)
        return self._make_room(path)

    def for_changing(self, path: str, *, keeps_content: bool = True) -> str:
        real, copy = self.locate(path), self._make_room(path)
        if os.path.lexists(copy) or not os.path.lexists(real):
            return copy
        if os.path.islink(real) or (keeps_content and os.path.isfile(real)):
            shutil.copy2(real, copy, follow_symlinks=False)
        elif os.path.isdir(real):
            os.mkdir(copy)
        else:
            open(copy, "xb").close()
        return copy

    def remove(self, path: str, *, is_folder: bool) -> None:
        real = self.locate(path)
        os.lstat(real)
        if is_folder != (os.path.isdir(real) and not os.path.islink(real)):
            raise failure(errno.ENOTDIR if is_folder else errno.EISDIR, path)
        if is_folder and self.names_in(path):
            raise failure(errno.ENOTEMPTY, path)
        if os.path.lexists(copy := self._make_room(path)):
            (os.rmdir if is_folder else os.unlink)(copy)
        self._mark(path)

    def rename(self, old: str, new: str) -> None:
        os.lstat(self.locate(old))
        real = self.locate(new)
        if old == new:
            return
        if os.path.isdir(real) and not os.path.islink(real) and self.names_in(new):
            raise failure(errno.ENOTEMPTY, new)
        os.replace(self._copy_tree(old), self.for_changing(new, keeps_content=False))
        self._mark(old)
        self._mark(new)

    def deleted(self) -> list[str]:
        """The topmost of the user's files and folders that the program has lost."""
        paths = set()
        for name in os.listdir(self._marks) if os.path.isdir(self._marks) else ():
            with open(os.path.join(self._marks, name), "rb") as mark:
                paths.add(os.fsdecode(mark.read()))
        paths = {path for path in paths if not os.path.lexists(self.copy_of(path))}
        return sorted(path for path in paths if path and os.path.dirname(path) not in paths)

    def _copy_tree(self, path: str) -> str:
        copy = self.for_changing(path)
        if os.path.isdir(copy) and not os.path.islink(copy) and copy != path:
            for name in self.names_in(path):
                self._copy_tree(os.path.join(path, name))
        return copy

    def _make_room(self, path: str) -> str:
        copy = self.copy_of(path)
        if copy != path:
            if not os.path.isdir(self.locate(os.path.dirname(path))):
                raise failure(errno.ENOENT, path)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
        return copy

    def _mark_of(self, path: str) -> str:
        return os.path.join(self._marks, hashlib.sha256(os.fsencode(path)).hexdigest())

    def _mark(self, path: str) -> None:
        """Hides the original for good, with all that is in it."""
        if os.path.lexists(path) and not self.is_exempt(path):
            os.makedirs(self._marks, exist_ok=True)
            with open(self._mark_of(path), "wb") as mark:
                mark.write(os.fsencode(path))

    def _is_deleted(self, path: str) -> bool:
        return os.path.isdir(self._marks) and any(os.path.exists(self._mark_of(p)) for p in _upwards(path))
