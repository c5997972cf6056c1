"""Notices a program that was written for more devices than it was given."""

from __future__ import annotations

import math
import re
from types import FrameType

from .frames import entries, is_in_jax, is_users
from .journal import message_of

JAX_PART = "xla_bridge"
_QUESTIONS = ("devices", "local_devices", "device_count", "local_device_count")
_JAX_SAYS = (
    r"Number of devices \d+ must .*?mesh_shape ([(\[][\d, ]+)",
    r"requires (\d+) logical devices, but only",
)
# Current JAX gives each device several rows, and then fails to drop that axis.
_PMAP_SAYS = r"axis to squeeze out .* shape=\(([\d, ]+)\) and dimensions=\((\d+),"
_NUMPY_SAYS = r"cannot reshape array of size 1 into shape (\([-\d, ]+)"
# What a test of the count, or an index into the list of devices, ends in.
_COMPLAINTS = (AssertionError, IndexError, RuntimeError, ValueError, SystemExit)
_USUAL_COUNTS = [8, 4, 2]


def is_question(frame: FrameType) -> bool:
    """Whether the user's code is asking JAX which devices there are."""
    code, caller = frame.f_code, frame.f_back
    return (
        code.co_name in _QUESTIONS and is_in_jax(code, JAX_PART) and bool(caller and is_users(caller.f_code))
    )


def shortage(error: BaseException, *, has_asked: bool) -> int | None:
    """How many devices the error says that it takes."""
    message = message_of(error) if isinstance(error, ValueError | AssertionError) else ""
    for pattern in (*_JAX_SAYS, *[_NUMPY_SAYS] * has_asked):
        if found := re.search(pattern, message):
            return abs(math.prod(map(int, re.findall(r"-?\d+", found[1]))))
    found = re.search(_PMAP_SAYS, message)
    if found and _is_from_pmap(error):
        return int(found[1].split(",")[int(found[2])])
    return None


def _is_from_pmap(error: BaseException) -> bool:
    codes = [entry.tb_frame.f_code for entry in entries(error.__traceback__)]
    deepest = next((code for code in reversed(codes) if is_users(code) or is_in_jax(code, "pmap")), None)
    return deepest is not None and not is_users(deepest)


def counts_to_try(error: BaseException, *, has_asked: bool) -> list[int]:
    """For an error that no finding accounts for, and that has stopped the program."""
    if count := shortage(error, has_asked=has_asked):
        return [count]
    return _USUAL_COUNTS if has_asked and isinstance(error, _COMPLAINTS) else []
