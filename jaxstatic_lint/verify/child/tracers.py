"""Questions to the program's own JAX. None of them imports it: the program may configure it first."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from .frames import is_in_jax, stack


def jax() -> Any:
    return sys.modules.get("jax")


def version() -> str:
    return f"JAX {getattr(jax(), '__version__', '')}".strip()


def is_tracer(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("jax._src.core"), "Tracer", ()))


def tracers_are_hashable() -> bool:
    return sys.modules["jax._src.core"].Tracer.__hash__ is not None


def is_jitted(value: object) -> bool:
    return type(value).__name__ == "PjitFunction"


def is_tracing() -> bool:
    core = sys.modules.get("jax._src.core")
    return core is not None and not core.trace_state_clean()


def leaves(value: object) -> list[Any]:
    try:
        return list(jax().tree_util.tree_leaves(value))
    except Exception:  # A user's pytree that is not fully built.
        return []


def tracers_in(value: object) -> list[Any]:
    return [leaf for leaf in leaves(value) if is_tracer(leaf)]


def on_each_run(frame: FrameType, callback: Callable[..., None], *operands: Any) -> bool:
    """Add a call of `callback` to the computation that is being traced, where that is harmless.

    A kernel takes no callback, and a checkpoint would repeat it in the backward pass.
    """
    if any(is_in_jax(f.f_code, "pallas") or is_in_jax(f.f_code, "ad_checkpoint") for f in stack(frame)):
        return False
    jax().debug.callback(callback, *operands)
    return True
