"""What the child tells the parent: lines of JSON, written at once so that they survive a crash."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any, NamedTuple

PLACE = re.compile(r"\0(\d+)@([^\0]+)\0")
_LONGEST_MESSAGE = 200


class Claim(NamedTuple):
    verdict: str
    reason: str


def mention(path: str, row: int) -> str:
    """A place inside a reason. The parent spells it for the user, with a notebook's cell."""
    return f"\0{row}@{path}\0"


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def summary(error: BaseException) -> str:
    line = message_of(error).strip().partition("\n")[0].replace("\0", "")
    if len(line) > _LONGEST_MESSAGE:
        line = line[:_LONGEST_MESSAGE] + "..."
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


class Journal:
    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, event: str, **fields: Any) -> None:
        # Opened each time, since the program may close any descriptor. Several processes may append.
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(descriptor, json.dumps({"event": event, **fields}).encode() + b"\n")
            finally:
                os.close(descriptor)
