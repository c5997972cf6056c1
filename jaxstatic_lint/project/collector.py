"""Trees are many objects that live long, so at its usual pace the garbage collector scans them in vain."""

from __future__ import annotations

import atexit
import contextlib
import gc
from collections.abc import Iterator

_THRESHOLDS = (1_000_000, 20, 20)


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def collect_rarely_until_exit() -> None:
    """For a process that ends with the run. It skips the last collection too."""
    gc.set_threshold(*_THRESHOLDS)
    atexit.register(gc.freeze)
