"""Where the kernel will not help: refuses what Python itself would change outside the scratch space.

Most writes have been diverted before they get here. Native code raises no audit event, and is not covered.
"""

from __future__ import annotations

import errno
import os
import stat
import sys
from typing import Any

from ..journal import Journal
from .diversion import WRITING, path_of_descriptor, undiverted
from .shadow import is_within

# For each event, the positions of the paths that it changes, and of their folders' descriptors.
_CHANGES_AN_ENTRY: dict[str, dict[int, int | None]] = {
    "os.mkdir": {0: 2},
    "os.remove": {0: 1},
    "os.rmdir": {0: 1},
    "os.rename": {0: 2, 1: 3},
    "os.link": {0: 2, 1: 3},
    "os.symlink": {1: 2},
    "_winapi.CopyFile2": {1: None},
    "_winapi.CreateJunction": {1: None},
}
_CHANGES_A_FILE: dict[str, dict[int, int | None]] = {
    "os.chmod": {0: 2},
    "os.chown": {0: 3},
    "os.utime": {0: 3},
    "os.link": {0: 2},
    **{f"os.{name}": {0: None} for name in ("chflags", "truncate", "setxattr", "removexattr")},
}
_STARTS_A_PROGRAM = {
    "subprocess.Popen": 1,
    "os.system": 0,
    "os.exec": 0,
    "os.posix_spawn": 0,
    "os.spawn": 1,
    "os.startfile": 0,
}
_EVENTS = {"open", "sqlite3.connect", *_CHANGES_AN_ENTRY, *_CHANGES_A_FILE, *_STARTS_A_PROGRAM}


def guard(scratch: str, journal: Journal) -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or (event == "open" and not arguments[2] & WRITING):
            return
        with undiverted():
            if event in _STARTS_A_PROGRAM:
                refuse("run", _program(arguments[_STARTS_A_PROGRAM[event]]))
            for path in _changed_by(event, arguments):
                if not is_within(path, scratch):
                    refuse("change", path)

    def refuse(action: str, subject: str) -> None:
        journal.write("refused", action=action, subject=subject)
        reason = f"jaxstatic-lint verify does not let the program {action} this without --allow-writes"
        raise PermissionError(errno.EACCES, reason, subject)

    sys.addaudithook(hook)


def _program(command: Any) -> str:
    words = command if isinstance(command, list | tuple) else [command]
    return " ".join(map(os.fsdecode, words))[:80]


def _changed_by(event: str, arguments: tuple[Any, ...]) -> list[str]:
    if event == "os.truncate" and isinstance(arguments[0], int):  # It is open for writing already.
        return []
    if event == "open":
        path = arguments[0]
        return [] if isinstance(path, int) or _holds_no_data(path) else [_real(path, None, follow=True)]
    if event == "sqlite3.connect":
        name = os.fsdecode(arguments[0])
        is_harmless = name == "" or any(part in name for part in (":memory:", "mode=memory", "mode=ro"))
        return [] if is_harmless else [_real(name.removeprefix("file:"), None, follow=True)]
    return [
        _real(arguments[path], None if folder is None else arguments[folder], follow=table is _CHANGES_A_FILE)
        for table in (_CHANGES_AN_ENTRY, _CHANGES_A_FILE)
        for path, folder in table.get(event, {}).items()
    ]


def _holds_no_data(path: Any) -> bool:
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode) or stat.S_ISDIR(mode)


def _real(path: Any, folder: int | None, *, follow: bool) -> str:
    if isinstance(path, int):
        return path_of_descriptor(path)
    whole = os.fsdecode(path)
    if folder is not None and folder >= 0:
        whole = os.path.join(path_of_descriptor(folder), whole)
    head, name = os.path.split(whole)
    is_entry = not follow and name not in ("", os.curdir, os.pardir)
    return os.path.join(os.path.realpath(head), name) if is_entry else os.path.realpath(whole)
