"""Makes the kernel refuse to write, create, move or delete any file outside one folder."""

from __future__ import annotations

import errno
import os
import struct

from .libc import call

# From Linux 6.2. Before it, `truncate` was not covered.
_OLDEST_ABI = 3
_ASK_VERSION, _RULE_PATH_BENEATH, _PR_SET_NO_NEW_PRIVS = 1, 1, 38
_WRITE_FILE = 1 << 1
# Bits 4 to 14: removing and making each kind of file, moving one to another folder, and truncating.
_EVERY_CHANGE = _WRITE_FILE | sum(1 << bit for bit in range(4, 15))
_HARMLESS_DEVICES = ("null", "zero", "full", "random", "urandom", "ptmx", "pts")


def enter(open_folder: str) -> None:
    """Raises `OSError`."""
    if call("landlock_create_ruleset", None, 0, _ASK_VERSION) < _OLDEST_ABI:
        raise OSError(errno.ENOSYS, "this kernel's Landlock is too old")
    ruleset = call("landlock_create_ruleset", struct.pack("Q", _EVERY_CHANGE), 8, 0)
    allowed = {open_folder: _EVERY_CHANGE} | {f"/dev/{name}": _WRITE_FILE for name in _HARMLESS_DEVICES}
    for path, rights in allowed.items():
        if os.path.exists(path):
            rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
            call("landlock_add_rule", ruleset, _RULE_PATH_BENEATH, rule, 0)
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("landlock_restrict_self", ruleset, 0)
