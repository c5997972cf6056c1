"""Groups failing programs by the piece most likely to blame, and shrinks examples of each group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from benchmarks.generated.oracle import Oracle
from benchmarks.generated.programs import render, simpler
from benchmarks.generated.scoring import Trial, Verdict, is_valid, judge, labelled, place

EXAMPLES_PER_CAUSE = 3
# Added to a piece's uses, so that one failure in one use does not outrank twenty in thirty.
DOUBT = 8


def _pieces(trial: Trial) -> list[str]:
    return [str(piece) for piece in trial.recipe]


def group(trials: Sequence[Trial], verdict: Verdict) -> dict[str, list[Trial]]:
    """The largest group comes first, and within a group the shortest recipe."""
    left = [trial for trial in trials if trial.verdict == verdict]
    outcomes = {trial.label.raised for trial in left}
    uses = Counter(piece for trial in trials if trial.label.raised in outcomes for piece in _pieces(trial))
    groups = {}
    while left:
        failures = Counter(piece for trial in left for piece in _pieces(trial))
        _, blamed = max(((n / (uses[p] + DOUBT), p) for p, n in failures.items()), key=lambda pair: pair[0])
        groups[blamed] = sorted((t for t in left if blamed in _pieces(t)), key=lambda t: len(t.recipe))
        left = [trial for trial in left if blamed not in _pieces(trial)]
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def shrink(trials: list[Trial], oracle: Oracle) -> list[Trial]:
    """Drop pieces for as long as the verdict stays. All go in step, because starting JAX is slow."""
    while True:
        shorter = [recipe for trial in trials for recipe in simpler(trial.recipe)]
        valid = {r: label for r, label in labelled(shorter, oracle).items() if is_valid(r, label)}
        judged = {trial.recipe: trial for trial in judge(valid)}
        smaller = []
        for trial in trials:
            candidates = (judged[recipe] for recipe in simpler(trial.recipe) if recipe in judged)
            smaller.append(next((other for other in candidates if other.verdict == trial.verdict), trial))
        if smaller == trials:
            return trials
        trials = smaller


def _describe(trial: Trial, *, with_source: bool) -> Iterator[str]:
    yield "- " + " > ".join(p.name + f"({'; '.join(p.choices)})" * bool(p.choices) for p in trial.recipe)
    yield f"  JAX: {trial.label}"
    for error in trial.errors:
        yield f"  we:  {error.code} at {place(error.span)} ({', '.join(error.raises)}): {error.message}"
    yield from (f"  we:  {crash}" for crash in trial.crashes)
    if with_source:
        for name, text in render(trial.recipe).items():
            yield f"    # {name}"
            yield from (f"    {line}".rstrip() for line in text.splitlines())


def report(trials: Sequence[Trial], verdict: Verdict, oracle: Oracle, *, with_source: bool) -> Iterator[str]:
    groups = group(trials, verdict)
    examples = {piece: members[:EXAMPLES_PER_CAUSE] for piece, members in groups.items()}
    shrunk = iter(shrink([trial for members in examples.values() for trial in members], oracle))
    for piece, members in examples.items():
        yield f"\n### {verdict}: {len(groups[piece])} with {piece}"
        distinct = {trial.recipe: trial for trial in [next(shrunk) for _ in members]}
        for index, trial in enumerate(distinct.values()):
            yield from _describe(trial, with_source=with_source and index == 0)
