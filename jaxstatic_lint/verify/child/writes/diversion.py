"""Replaces Python's functions on files by ones that work on a `Shadow`."""

from __future__ import annotations

import builtins
import errno
import functools
import importlib
import io
import os
import shutil
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .shadow import Shadow

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_Function = Callable[..., Any]
_READERS = ("stat", "lstat", "access", "readlink", "chdir", "statvfs", "getxattr", "listxattr")
_CHANGERS = ("chmod", "chown", "lchmod", "lchown", "chflags", "utime", "truncate", "setxattr", "removexattr")
_CREATORS = ("mkdir", "mkfifo", "mknod")
_OF_THE_LINK_ITSELF = ("lstat", "readlink", "lchmod", "lchown")


def path_of_descriptor(descriptor: int) -> str:
    if sys.platform == "linux":
        return os.readlink(f"/proc/self/fd/{descriptor}")
    fcntl = importlib.import_module("fcntl")
    return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))


class _Depth(threading.local):
    is_inside = False


_depth = _Depth()


class _Replacement:
    """Like a built-in, and unlike a function, it does not become a method when a class holds it."""

    def __init__(self, original: _Function, handler: _Function) -> None:
        functools.update_wrapper(self, original)
        self._original = original
        self._handler = handler

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # A handler works on real paths, with the same functions.
        if _depth.is_inside:
            return self._original(*arguments, **options)
        _depth.is_inside = True
        try:
            return self._handler(self._original, *arguments, **options)
        finally:
            _depth.is_inside = False


def _replace(module: Any, name: str, handler: _Function) -> None:
    if original := getattr(module, name, None):
        setattr(module, name, replacement := _Replacement(original, handler))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in able:
                able.add(replacement)


def move_across_overlays() -> None:
    """Overlays refuse to rename a folder that was there before, and anything from one to another."""

    def rename(original: _Function, src: Any, dst: Any, **options: Any) -> None:
        try:
            original(src, dst, **options)
        except OSError as error:
            if error.errno != errno.EXDEV or any(folder is not None for folder in options.values()):
                raise
            if os.path.isdir(dst) and not os.path.islink(dst):
                os.rmdir(dst)
            elif os.path.lexists(dst):
                os.unlink(dst)
            shutil.move(os.fsdecode(src), os.fsdecode(dst))

    _replace(os, "rename", rename)
    _replace(os, "replace", rename)


def divert(shadow: Shadow) -> None:
    calls = _Calls(shadow)
    handlers: dict[str, _Function] = {
        **dict.fromkeys(_READERS, calls.read),
        **dict.fromkeys(_CHANGERS, calls.change),
        **dict.fromkeys(_CREATORS, calls.create),
        **dict.fromkeys(("remove", "unlink", "rmdir"), calls.remove),
        **dict.fromkeys(("rename", "replace"), calls.rename),
        **{
            name: getattr(calls, name) for name in ("open", "link", "symlink", "listdir", "scandir", "getcwd")
        },
    }
    for name, handler in handlers.items():
        _replace(os, name, handler)
    builtins.open = io.open = _opening_through_os(io.open)
    with suppress(ImportError):
        _replace(importlib.import_module("sqlite3"), "connect", calls.connect)


def _opening_through_os(original: _Function) -> Any:
    def open_file(_: _Function, file: Any, *arguments: Any, opener: Any = None, **options: Any) -> Any:
        # The opener may be the program's own code.
        _depth.is_inside = False
        if isinstance(file, int) or len(arguments) > 5:
            return original(file, *arguments, **options, **({"opener": opener} if opener else {}))
        name, opener = os.fspath(file), opener or functools.partial(os.open, mode=0o666)
        # The guard is told of the name that we give here, though it is never opened.
        opened = original(os.devnull, *arguments, **options, opener=lambda _, flags: opener(name, flags))
        buffer: Any = getattr(opened, "buffer", opened)
        raw: Any = getattr(buffer, "raw", buffer)
        raw.name = name
        return opened

    return _Replacement(original, open_file)


class _Calls:
    """Each method takes the original function, and then its arguments."""

    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow

    def _resolve(self, path: Any, folder: int | None = None, *, follow: bool = False) -> str:
        name = path_of_descriptor(path) if isinstance(path, int) else os.fsdecode(path)
        if not name:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        whole = name if folder is None else os.path.join(path_of_descriptor(folder), name)
        return self._shadow.resolve(whole, follow=follow)

    def _on(
        self, find: Callable[[str], str], original: _Function, path: Any, arguments: Any, options: Any
    ) -> Any:
        follow = options.get("follow_symlinks", original.__name__ not in (*_OF_THE_LINK_ITSELF, *_CREATORS))
        resolved = self._resolve(path, options.pop("dir_fd", None), follow=follow)
        try:
            real = find(resolved)
            return original(os.fsencode(real) if isinstance(path, bytes) else real, *arguments, **options)
        except OSError as error:
            error.filename = os.fspath(path)
            raise

    def read(self, original: _Function, path: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(path, int) or self._shadow.is_empty:
            return original(path, *arguments, **options)
        return self._on(self._shadow.locate, original, path, arguments, options)

    def change(self, original: _Function, path: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(path, int):
            return original(path, *arguments, **options)
        return self._on(self._shadow.for_changing, original, path, arguments, options)

    def create(self, original: _Function, path: Any, *arguments: Any, **options: Any) -> Any:
        return self._on(self._shadow.for_creating, original, path, arguments, options)

    def open(self, original: _Function, path: Any, flags: int, *arguments: Any, **options: Any) -> Any:
        def find(resolved: str) -> str:
            real = self._shadow.locate(resolved)
            if os.path.exists(real) and not os.path.isfile(real):
                return real
            if flags & os.O_EXCL:
                return self._shadow.for_creating(resolved)
            return self._shadow.for_changing(resolved, keeps_content=not flags & os.O_TRUNC)

        if not flags & WRITING:
            return self.read(original, path, flags, *arguments, **options)
        return self._on(find, original, path, (flags, *arguments), options)

    def connect(self, original: _Function, database: Any, *arguments: Any, **options: Any) -> Any:
        if os.fsdecode(database) not in ("", ":memory:") and not options.get("uri"):
            database = self._shadow.for_changing(self._resolve(database, follow=True))
        return original(database, *arguments, **options)

    def remove(self, original: _Function, path: Any, *, dir_fd: int | None = None) -> None:
        self._shadow.remove(self._resolve(path, dir_fd), is_folder=original.__name__ == "rmdir")

    def rename(self, original: _Function, src: Any, dst: Any, **folders: Any) -> None:
        old, new = (
            self._resolve(src, folders.get("src_dir_fd")),
            self._resolve(dst, folders.get("dst_dir_fd")),
        )
        self._shadow.rename(old, new)

    def link(self, original: _Function, src: Any, dst: Any, **options: Any) -> None:
        old = self._shadow.for_changing(self._resolve(src, options.get("src_dir_fd"), follow=True))
        original(old, self._shadow.for_creating(self._resolve(dst, options.get("dst_dir_fd"))))

    def symlink(self, original: _Function, src: Any, dst: Any, *arguments: Any, **options: Any) -> None:
        new = self._shadow.for_creating(self._resolve(dst, options.pop("dir_fd", None)))
        original(src, new, *arguments, **options)

    def getcwd(self, original: _Function) -> str:
        return self._shadow.seen_as(original())

    def listdir(self, original: _Function, path: Any = None) -> Any:
        if self._shadow.is_empty:
            return original(path)
        names = self._shadow.names_in(self._resolve(os.curdir if path is None else path, follow=True))
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def scandir(self, original: _Function, path: Any = None) -> Any:
        path = os.curdir if path is None else path
        if self._shadow.is_empty:
            return original(path)
        folder, shown = self._resolve(path, follow=True), "" if isinstance(path, int) else os.fspath(path)
        return _Listing([_Entry(name, shown, folder) for name in self.listdir(os.listdir, path)])


class _Entry:
    """Stands for an `os.DirEntry`, which only the real `scandir` can make."""

    def __init__(self, name: Any, shown_folder: Any, folder: str) -> None:
        self.name = name
        self.path = os.path.join(shown_folder, name)
        self._whole = os.path.join(folder, os.fsdecode(name))

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def _is(self, test: Callable[[int], bool], follow_symlinks: bool) -> bool:
        with suppress(OSError):
            return test(self.stat(follow_symlinks=follow_symlinks).st_mode)
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False


class _Listing(Iterator[_Entry]):
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


@contextmanager
def undiverted() -> Iterator[None]:
    was_inside, _depth.is_inside = _depth.is_inside, True
    try:
        yield
    finally:
        _depth.is_inside = was_inside
