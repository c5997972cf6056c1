"""Finds valid calls of a function: written in calls.txt or guessed, then varied one parameter at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tools.survey_jax import values
from tools.survey_jax.stage import attempt
from tools.survey_jax.targets import Call, Target
from tools.survey_jax.values import AXIS_NAME, BV, CUBE, IV, KEY, M, V, is_array, is_scalar, ones, rewrite

NAMESPACE = {**vars(values), "jax": jax, "jnp": jnp, "lax": jax.lax, "np": np}

BY_NAME: Call = {
    "key": KEY,
    "shape": (3,),
    "axis": 0,
    "axis_name": AXIS_NAME,
    **dict.fromkeys(("dtype", "new_dtype"), np.float32),
    "index_dtype": np.int32,
}
DATA = (V, M, CUBE, 0.5, IV, BV, V.astype(np.complex64), 3, [V, V], [M, M])
LATER_ARGUMENTS = (1, (0,), IV, V)
NUMBERS = (1, 0, 2, 3, -1, 0.5, True, (0,), (3,), (0, 1), (3, 3), IV, V, BV, M)
DTYPES = (np.float32, np.int32, np.bool_)
NEVER_NUMERIC = ("out", "precision", "device", "out_sharding", "sharding", "accuracy", "reduction_order")


@cache
def _written() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    module = ""
    for line in Path(__file__).with_name("calls.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            module = line.strip("[]")
        elif line and not line.startswith("#"):
            names, _, calls = line.partition(":")
            for name in names.split():
                found.setdefault(f"{module}.{name}", []).extend(calls.split("|"))
    return found


def written_calls(target: Target) -> list[Call]:
    """NumPy's functions borrow the calls of their JAX namesakes, and array methods those of `jax.numpy`."""
    namesake = target.name.replace("jax.Array", "jax.numpy") if target.is_method else f"jax.{target.name}"
    owner, _, method = target.name.rpartition(".")
    texts = _written().get(target.name) or _written().get(namesake, [])
    if owner.count(".") == 2 and isinstance(getattr(target.function, "__self__", None), jnp.ufunc):
        texts = _written()[f"jax.numpy.ufunc.{method}"]
    return [eval(f"bind({text})", NAMESPACE | {"bind": target.bind}) for text in texts]


def _guesses(target: Target) -> Iterator[Call]:
    named = {name: BY_NAME[name] for name in target.required if name in BY_NAME}
    others = [name for name in target.required if name not in named]
    if not others:
        yield named
        return

    def fill(first: Any, later: Any) -> Call:
        call = dict.fromkeys(others, later) | {others[0]: first}
        if target.varargs in call:
            call[target.varargs] = (call[target.varargs],)
        return named | call

    for data in DATA:
        yield fill(data, data)
    if others == [target.varargs]:
        yield {others[0]: (V, V)}
    elif len(others) > 1:
        yield from (fill(data, later) for later in LATER_ARGUMENTS for data in (V, M))


def _valid(target: Target, calls: Iterable[Call]) -> list[Call]:
    return [call for call in calls if attempt(target, call).ok]


def base_calls(target: Target, examples: Iterable[Call] = ()) -> list[Call]:
    """The first is the most ordinary way to call the function."""
    if not target.may_be_called:
        return []
    written = _valid(target, written_calls(target))
    if written and takes_function(written[0]):
        return written
    return written + _valid(target, [*_guesses(target), *examples])


def first_call(target: Target) -> Call | None:
    calls = chain(written_calls(target), _guesses(target))
    return next((call for call in calls if attempt(target, call).ok), None)


def takes_function(call: Call) -> bool:
    return any(
        callable(value) and not isinstance(value, type) for value in values.leaves(list(call.values()))
    )


def _candidates(target: Target, name: str, bases: list[Call]) -> tuple[Any, ...]:
    default = target.parameters[name].default
    if name.endswith(("dtype", "element_type")):
        return DTYPES
    if name in NEVER_NUMERIC or name == target.varargs or isinstance(default, str):
        return ()
    if isinstance(default, bool):
        return (not default, default)
    if str(target.parameters[name].annotation) in ("bool | None", "bool", "<class 'bool'>"):
        return (True, False)  # A tuple of tracers would pass too, since it is true.
    if name in target.required and any(is_array(call.get(name)) for call in bases):
        return ()
    return (default, *NUMBERS) if values.is_number(default) else NUMBERS


def variations(target: Target, bases: list[Call]) -> list[Call]:
    """Valid calls that differ from a base call in one parameter; each value is kept once."""
    found = []
    for name in target.parameters:
        for value in _candidates(target, name, bases):
            changed = (base | {name: value} for base in bases[:4])
            if valid := next((call for call in changed if attempt(target, call).ok), None):
                found.append(valid)
    return found


def retyped(target: Target, bases: list[Call]) -> list[Call]:
    """Valid calls whose data has another dtype, or a length of one, which often makes a call a no-op."""

    def recast(call: Call, old: type, new: type) -> Iterator[Call]:
        dtype = jax.dtypes.canonicalize_dtype(new)
        kind = np.dtype(old).kind
        arrays = rewrite(call, lambda a: a.astype(dtype), lambda a: _is_numpy(a) and a.dtype.kind == kind)
        yield arrays
        yield rewrite(arrays, new, lambda value: is_scalar(value) and type(value) is old)

    kinds = (float, int, bool)
    calls = [
        call
        for base in bases[:3]
        for old in kinds
        for new in kinds
        if old is not new
        for call in recast(base, old, new)
    ]
    calls += [rewrite(base, lambda a: ones(*[1] * a.ndim, dtype=a.dtype), _is_numpy) for base in bases[:3]]
    seen = {repr(base) for base in bases}
    return _valid(target, [call for text, call in {repr(c): c for c in calls}.items() if text not in seen])


def _is_numpy(value: object) -> bool:
    return isinstance(value, np.ndarray)
