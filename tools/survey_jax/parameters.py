"""Decides which parameters reject tracers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tools.survey_jax.stage import Stage, attempt
from tools.survey_jax.targets import Call, Target
from tools.survey_jax.values import (
    IV,
    V,
    as_jax,
    is_array,
    is_number,
    is_scalar,
    is_sequence,
    leaves,
    rewrite,
)


@dataclass
class Verdicts:
    """`concrete` holds table entries. `sometimes` names the parameters that only some calls reject."""

    concrete: dict[str, dict[str, Any]] = field(default_factory=dict)
    sometimes: set[str] = field(default_factory=set)


def _is_flat(value: Any) -> bool:
    return is_sequence(value) and bool(value) and all(map(is_scalar, value))


def _with_one_tracer(stage: Stage, value: Any) -> Iterator[Any]:
    """A sequence may take a tracer in one place only, as `cho_solve`'s `(factor, lower)` does."""
    if is_number(value):
        yield stage.trace(value)
    elif is_sequence(value):
        for index, item in enumerate(value):
            for traced in _with_one_tracer(stage, item):
                yield type(value)([*value[:index], traced, *value[index + 1 :]])


def _traced_forms(stage: Stage, value: Any, *, is_varargs: bool) -> Iterator[Any]:
    yield stage.trace(value)
    if len(leaves(value)) > 1:
        yield from _with_one_tracer(stage, value)
    if is_varargs:
        if len(value) == 1 and _is_flat(value[0]):
            yield (stage.trace(np.array(value[0])),)
    elif _is_flat(value):
        yield stage.trace(list(value))
        yield stage.trace(np.array(value))
    elif is_sequence(value) and all(map(_is_flat, value)) and len(set(map(len, value))) == 1:
        yield stage.trace(np.array(value))


def _accepted_elsewhere(target: Target, stage: Stage, name: str, own: list[Call], calls: list[Call]) -> bool:
    """Try the rejected tracers beside every other valid set of arguments, and with the data traced too."""
    tracers = {repr(tracer): tracer for tracer in (stage.trace(call[name]) for call in own)}
    tried = list(tracers.values())[:2]
    others = [call | {name: tracer} for call in calls for tracer in tried]
    others += [rewrite(call, stage.trace, is_array) | {name: stage.trace(call[name])} for call in own]
    if name != target.varargs:
        others += [own[0] | {name: stage.trace(value)} for value in (1, 0.5, IV, V)]
    return any(attempt(target, call).ok for call in others)


def _describe(target: Target, name: str, own: list[Call], errors: list[str]) -> dict[str, Any]:
    def accepts(call: Call, value: Any) -> bool:
        return attempt(target, call | {name: (value,) if name == target.varargs else value}).ok

    entry: dict[str, Any] = {
        "raises": errors,
        "none_ok": target.parameters[name].default is None or any(accepts(call, None) for call in own),
    }
    given = [(call, call[name][0] if name == target.varargs else call[name]) for call in own]
    vectors = [
        (call, value) for call, value in given if _is_flat(value) or (is_array(value) and value.ndim == 1)
    ]
    if vectors:
        entry["arrays_ok"] = any(accepts(call, as_jax(value)) for call, value in vectors)
    return entry


def judge_parameters(target: Target, stage: Stage, calls: list[Call]) -> Verdicts:
    verdicts = Verdicts()
    for name in target.parameters:
        own = [call for call in calls if name in call and any(map(is_number, leaves(call[name])))]
        outcomes = [
            attempt(target, call | {name: form})
            for call in own
            for form in _traced_forms(stage, call[name], is_varargs=name == target.varargs)
        ]
        errors = list(dict.fromkeys(outcome.error for outcome in outcomes if not outcome.ok))
        if not errors:
            continue
        if any(outcome.ok for outcome in outcomes) or _accepted_elsewhere(target, stage, name, own, calls):
            verdicts.sometimes.add(name)
        else:
            verdicts.concrete[name] = _describe(target, name, own, errors)
    return verdicts
