"""Compares the analyser's errors with JAX's."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.generated.oracle import Job, Label, Oracle
from benchmarks.generated.pieces import all_pieces
from benchmarks.generated.programs import Recipe, is_about_tracing, must_run, recipes, render, write
from jaxstatic_lint import check_paths
from jaxstatic_lint.findings import Finding, Span

MISFITS = ("AttributeError", "KeyError")


class Verdict(StrEnum):
    QUIET = "quiet"
    CAUGHT = "caught"
    FALSE_ALARM = "false alarm"
    CRASH = "crash"
    MISSED = "missed"
    MISPLACED = "misplaced"
    WRONG_CLASS = "wrong class"


class Trial(NamedTuple):
    recipe: Recipe
    label: Label
    errors: list[Finding]
    crashes: list[str]

    @property
    def verdict(self) -> Verdict:
        """`WRONG_CLASS` is caught, but `verify` could not confirm it: JAX raised something else."""
        if self.crashes:
            return Verdict.CRASH
        if not self.label.raised:
            return Verdict.FALSE_ALARM if self.errors else Verdict.QUIET
        if not self.errors:
            return Verdict.MISSED
        placed = [error for error in self.errors if _is_on_traceback(error, self.label)]
        if not placed:
            return Verdict.MISPLACED
        is_predicted = any(set(error.raises).intersection(self.label.classes) for error in placed)
        return Verdict.CAUGHT if is_predicted else Verdict.WRONG_CLASS


def place(span: Span) -> str:
    return f"{Path(span.filename).name}:{span.start.row}"


def _is_on_traceback(error: Finding, label: Label) -> bool:
    sites = error.witness.sites if error.witness else ()
    if error.code == "JXS502" and not sites:
        return True  # Any later use of the leaked tracer may raise.
    return any(place(span) in label.lines for span in (error.span, error.last_step, *sites))


def _labels(batch: Sequence[Recipe], oracle: Oracle) -> list[Label]:
    return oracle.labels([Job(render(recipe), must_run(recipe)) for recipe in batch])


def _with_probes_filled(batch: Sequence[Recipe], oracle: Oracle) -> list[Recipe]:
    """A first run tells each probe the shape and dtype that JAX gives to `out`."""
    measure = next(piece for piece in all_pieces() if piece.role == "measure")
    probed = [recipe for recipe in batch if recipe[-1].role == "probe"]
    filled = {}
    for recipe, label in zip(probed, _labels([(*r[:-1], measure) for r in probed], oracle), strict=True):
        if label.classes[0] == "Measured":
            shape, dtype = label.message.split(";")
            filled[recipe] = (*recipe[:-1], replace(recipe[-1], shape=shape, dtype=dtype))
        else:
            # The program fails before the probe, where an error of ours would look like a catch.
            sections = defaultdict(list, code=recipe[-1].sections["code"])
            filled[recipe] = (*recipe[:-1], replace(recipe[-1], sections=sections))
    return [filled.get(recipe, recipe) for recipe in batch]


def labelled(batch: Sequence[Recipe], oracle: Oracle) -> dict[Recipe, Label]:
    batch = _with_probes_filled(batch, oracle)
    return dict(zip(batch, _labels(batch, oracle), strict=True))


def is_valid(recipe: Recipe, label: Label) -> bool:
    """False if the pieces do not fit, as when `.item()` meets a list: the subject is not to blame."""
    if not label.raised:
        return True
    return label.blames_tracing if is_about_tracing(recipe) else label.classes[0] not in MISFITS


def valid_programs(
    oracle: Oracle, seed: int, count: int, subject: str = "tracing"
) -> tuple[dict[Recipe, Label], dict[Recipe, Label]]:
    """The first `count` valid programs of a seed, and the invalid ones that were passed over."""
    stream = recipes(seed, subject)
    valid: dict[Recipe, Label] = {}
    invalid: dict[Recipe, Label] = {}
    while len(valid) < count:
        # A few spare ones save starting another child.
        batch = list(islice(stream, (count - len(valid)) * 11 // 10 + 5))
        for recipe, label in labelled(batch, oracle).items():
            if len(valid) < count:
                (valid if is_valid(recipe, label) else invalid)[recipe] = label
    return valid, invalid


def judge(labels: dict[Recipe, Label]) -> Sequence[Trial]:
    with tempfile.TemporaryDirectory() as scratch:
        trials = {str(index): Trial(*item, [], []) for index, item in enumerate(labels.items())}
        for name, trial in trials.items():
            write(render(trial.recipe), Path(scratch, name))
        result = check_paths(scratch)
    for finding in result.findings:
        if finding.severity == "error":
            trials[Path(finding.span.filename).parent.name].errors.append(finding)
    for failure in result.failures:
        trials[Path(failure.filename).parent.name].crashes.append(failure.reason)
    return list(trials.values())
