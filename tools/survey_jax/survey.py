"""Builds the table's entries, one function at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from tools.survey_jax.calls import base_calls, retyped, variations
from tools.survey_jax.examples import example_calls
from tools.survey_jax.parameters import judge_parameters
from tools.survey_jax.results import describe_result, form_of
from tools.survey_jax.stage import Stage, attempt, in_kernel, under_jit
from tools.survey_jax.targets import PALLAS, Call, Target
from tools.survey_jax.values import is_number, leaves

Entry = dict[str, Any]
USUAL_NUMPY_ERROR = "TracerArrayConversionError"


def _signature(target: Target) -> Entry:
    return {"positional": target.positional[target.is_method :], "varargs": target.varargs}


def _takes_ref(target: Target, bases: list[Call]) -> Entry:
    first = target.positional[0] if target.positional else ""
    outcomes = []
    for call in bases[:4]:
        if isinstance(call.get(first), np.ndarray):

            def both(_: Stage, ref: Any, call: Call = call) -> tuple[bool, bool]:
                return attempt(target, call | {first: ref[...]}).ok, attempt(target, call | {first: ref}).ok

            loaded, bare = in_kernel(both, call[first])
            if loaded:
                outcomes.append(bare)
    if not outcomes:
        return {}
    return {"accepts_ref" if any(outcomes) else "rejects_ref": True}


def survey_jax_function(target: Target) -> Entry:
    examples = example_calls(target)

    def measure(stage: Stage) -> tuple[Entry, list[Call]]:
        bases = base_calls(target, examples)
        if not bases:
            return {"result": "unknown", "measured": False}, []
        calls = bases + variations(target, bases)
        verdicts = judge_parameters(target, stage, calls)
        entry = describe_result(target, stage, calls + retyped(target, bases), set(verdicts.concrete))
        if verdicts.concrete:
            entry["concrete"] = verdicts.concrete
        if verdicts.sometimes:
            entry["sometimes"] = sorted(verdicts.sometimes)
        return entry, bases

    entry, bases = (in_kernel if target.name.startswith(PALLAS) else under_jit)(measure)
    return _signature(target) | entry | _takes_ref(target, bases)


def survey_numpy_function(target: Target) -> Entry:
    """The function's entries in the table's three NumPy sections, keyed by section."""

    def measure(stage: Stage) -> Entry:
        first = next(iter(target.parameters), "")
        bases = [call for call in base_calls(target) if first in call]
        calls = bases + variations(target, bases) if target.name.startswith("numpy.") else bases
        concrete = judge_parameters(target, stage, calls).concrete
        entry: Entry = {}
        if first in concrete:
            entry["numpy"] = "rejects"
            raises = concrete.pop(first)["raises"]
            if raises != [USUAL_NUMPY_ERROR]:
                entry["numpy_raises"] = raises
        else:
            numeric = [call for call in bases if any(map(is_number, leaves(call[first])))]
            outcomes = [attempt(target, call | {first: stage.trace(call[first])}) for call in numeric]
            forms = {form_of(outcome.value) for outcome in outcomes if outcome.ok}
            if forms == {"static"}:
                entry["numpy"] = "static"
            elif forms and forms <= {"array", "arrays"}:
                entry["numpy"] = "tracer"
        if concrete:
            entry["numpy_concrete"] = _signature(target) | {"concrete": concrete}
        return entry

    return under_jit(measure)
