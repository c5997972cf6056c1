"""`static_argnums` and `static_argnames`: which arguments they cover, and whether they fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from jaxstatic_lint.engine import Signature, Slot, Value, constants
from jaxstatic_lint.tracing.values.handles import is_absent

Problem = Literal["name", "index", "positional-only", "not-a-number", "not-a-name"]


class Marking:
    """`numbers` and `names` are as written. Unless `is_known`, they could not all be read."""

    def __init__(
        self, numbers: Value | None, names: Value | None, signature: Signature | None, infers: bool
    ) -> None:
        read = [[] if value is None or is_absent(value) else constants(value) for value in (numbers, names)]
        self.numbers: list[int] = [number for number in read[0] or () if type(number) is int]
        self.names: list[str] = [name for name in read[1] or () if type(name) is str]
        self.is_known = [self.numbers, self.names] == read
        self._misplaced: list[tuple[Problem, Slot]] = [
            *(("not-a-number", name) for name in read[0] or () if type(name) is str),
            *(("not-a-name", number) for number in read[1] or () if type(number) is int),
        ]
        self.signature = signature
        self._infers_names = infers and is_absent(names)
        self._infers_numbers = infers and is_absent(numbers)

    def unite(self) -> None:
        """Let names cover their positions even where numbers are given too."""
        self._infers_names = self._infers_numbers = True

    def covers(self, slot: Slot, passed: int) -> bool | None:
        """Whether the argument is marked in a call with `passed` positionals; None if that cannot be told."""
        signature = self.signature
        declared = len(signature.positional) if signature and not signature.varargs else passed
        is_counted_from_end = isinstance(slot, int) and slot < declared and slot - declared in self.numbers
        if slot in self.names or slot in self.numbers or is_counted_from_end:
            return True
        if not self.is_known or (any(number < 0 for number in self.numbers) and declared != passed):
            return None
        others = (
            (self.numbers if self._infers_names else [])
            if isinstance(slot, str)
            else self.names * self._infers_numbers
        )
        if not others:
            return False
        if signature is None:
            return None
        parameter = signature.find(slot)
        if parameter is None or not (parameter.by_keyword and parameter.by_position):
            return False
        return (signature.index_of(slot) if isinstance(slot, str) else parameter.name) in others

    def is_clear_from(self, position: int) -> bool:
        """Whether that argument and the later ones go to `*args`, and none of them is marked."""
        signature = self.signature
        is_rest = signature is not None and position >= len(signature.positional)
        return is_rest and self.is_known and all(0 <= number < position for number in self.numbers)

    def parameters(self) -> set[Slot]:
        """What is marked, by name where there is one."""
        positional = self.signature.positional if self.signature else []
        return {*self.names, *(positional[n].name if 0 <= n < len(positional) else n for n in self.numbers)}

    def problems(self) -> Iterator[tuple[Problem, Slot]]:
        signature = self.signature
        yield from self._misplaced[:1]
        if signature is None or self._misplaced:
            return
        count = len(signature.positional)
        for number in self.numbers:
            if not signature.varargs and not -count <= number < count:
                yield "index", number
        for name in self.names:
            if any(parameter.name == name and not parameter.by_keyword for parameter in signature.parameters):
                yield "positional-only", name
            elif name == signature.varargs or not (signature.find(name) or signature.varkw):
                yield "name", name
