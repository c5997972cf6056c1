"""The system calls that `os` lacks."""

from __future__ import annotations

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
# These are the same on every architecture that JAX runs on.
_NUMBERS = {
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}


def call(name: str, *arguments: int | str | bytes | None) -> int:
    """Raises `OSError`."""
    function = _LIBC.syscall if name in _NUMBERS else getattr(_LIBC, name)
    given = (_NUMBERS[name], *arguments) if name in _NUMBERS else arguments
    result: int = function(
        *(ctypes.c_long(each) if isinstance(each, int) else each and os.fsencode(each) for each in given)
    )
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result
