"""The sample values from which calls are built, and ways to rewrite them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np

V = np.array([0.5, 0.25, 0.125], np.float32)
M = np.eye(3, dtype=np.float32) + 0.25
IV = np.array([0, 1, 2], np.int32)
BV = np.array([True, False, True])
CUBE = np.ones((3, 3, 3), np.float32)
KEY = jax.random.key(0)
AXIS_NAME = "i"
AXIS_SIZE = 3


def ones(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return np.ones(shape, dtype)


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | jax.Array)


def is_scalar(value: object) -> bool:
    return type(value) in (bool, int, float)


def is_number(value: object) -> bool:
    return is_array(value) or is_scalar(value)


def is_sequence(value: object) -> bool:
    return type(value) in (tuple, list)


def leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in leaves(item)] if is_sequence(value) else [value]


def rewrite(value: Any, change: Callable[[Any], Any], where: Callable[[Any], bool] = is_number) -> Any:
    """Apply `change` to the leaves that `where` picks, through tuples, lists and dicts."""
    if is_sequence(value):
        return type(value)(rewrite(item, change, where) for item in value)
    if type(value) is dict:
        return {name: rewrite(item, change, where) for name, item in value.items()}
    return change(value) if where(value) else value


def as_jax(value: Any) -> Any:
    """A concrete JAX array, even while tracing."""
    if isinstance(value, jax.Array):
        return value
    array = np.asarray(value)
    return _on_device(array.tobytes(), array.dtype, array.shape)


@cache
def _on_device(data: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> Any:
    with jax.ensure_compile_time_eval():
        return jax.device_put(np.frombuffer(data, dtype).reshape(shape))
