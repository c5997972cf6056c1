"""Runs many attempts inside one trace, and hands out tracers of any type."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

from tools.survey_jax.targets import Call, Target
from tools.survey_jax.values import AXIS_NAME, AXIS_SIZE, is_scalar, rewrite

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str = ""

    @property
    def ok(self) -> bool:
        return not self.error


def attempt(target: Target, call: Call) -> Outcome:
    # Some NumPy functions write to their arguments.
    call = rewrite(call, np.copy, lambda value: isinstance(value, np.ndarray))
    try:
        with warnings.catch_warnings(action="ignore"):
            return Outcome(target(call))
    except Exception as error:
        return Outcome(error=type(error).__name__)


def is_tracer(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


class Stage:
    """Its tracers all derive from one traced argument, so JAX cannot know their values."""

    def __init__(self, seed: Any) -> None:
        self._seed = seed
        self._tracers: dict[object, Any] = {}

    def trace(self, value: Any) -> Any:
        """Replace every number and array in `value`, as passing it to a jitted function would."""
        return rewrite(value, self._tracer_like)

    def _tracer_like(self, value: Any) -> Any:
        kind = type(value) if is_scalar(value) else (value.shape, value.dtype)
        if kind not in self._tracers:
            if is_scalar(value):
                tracer = jax.lax.convert_element_type(self._seed, type(value))
            elif jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
                tracer = jax.random.key(self._seed)
            else:
                tracer = jnp.full(value.shape, self._seed, jax.dtypes.canonicalize_dtype(value.dtype))
            self._tracers[kind] = tracer
        return self._tracers[kind]


class _Finished(Exception):
    """Leaves the trace before JAX looks at what the failed attempts left in it."""


def _until_finished(start: Callable[[], object]) -> Any:
    try:
        start()
    except _Finished as finished:
        return finished.args[0]
    raise AssertionError("JAX did not trace the function")


def under_jit(work: Callable[[Stage], T]) -> T:
    def body(seed: Any) -> None:
        raise _Finished(work(Stage(seed)))

    result: T = _until_finished(lambda: jax.make_jaxpr(body, axis_env=[(AXIS_NAME, AXIS_SIZE)])(0))
    return result


def in_kernel(work: Callable[..., T], *operands: Any) -> T:
    """Call `work(stage, *refs)` inside a Pallas kernel."""

    def kernel(*refs: Any) -> None:
        raise _Finished(work(Stage(pl.program_id(0)), *refs[:-1]))

    launch = pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct((1,), np.float32), grid=(2, 2))
    result: T = _until_finished(lambda: jax.make_jaxpr(launch, axis_env=[(AXIS_NAME, AXIS_SIZE)])(*operands))
    return result
