"""Running the ways through a branch from one state, and joining the states that they leave."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeVar

from jaxstatic_lint.engine.interpret.frames import JUMP, Exit, Frame
from jaxstatic_lint.engine.interpret.making import ValueMaker
from jaxstatic_lint.engine.values.base import BOTH_WAYS, UNDECIDED, UNKNOWN, Truth, Union, Value
from jaxstatic_lint.engine.values.heap import Heap, Writes
from jaxstatic_lint.engine.values.paths import Alternative, Raised

T = TypeVar("T")
Tested = Callable[[Sequence[Alternative | None], Alternative | None], None] | None

_RAISED = Exit()


class Branching(ValueMaker, ABC):
    """`alternative` is None while every test on the way here has been decided, or goes both ways."""

    def __init__(self, heap: Heap, frame: Frame) -> None:
        super().__init__(heap)
        self.frame = frame
        self.alternative: Alternative | None = None
        self.latest_fork = heap.base
        self.steps = self.budget = 0
        #: Steps for what follows a call that used up the budget.
        self.reserve = 0

    def spend(self) -> bool:
        """Take one step from the budget; False once it is used up."""
        self.steps -= 1
        return self.steps > 0

    @property
    def is_guessing(self) -> bool:
        """Whether a test that goes both ways has led here. With these very sizes, it may go only one."""
        frame: Frame | None = self.frame
        while frame is not None and not frame.has_guessed:
            frame = frame.parent
        return frame is not None

    def is_certain(self, born: int) -> bool:
        """Whether no undecided test has been passed since `born`. Such a test may repeat an earlier one."""
        return self.latest_fork <= born < self.heap.limit

    def explore(
        self,
        branches: Sequence[Callable[[], T]],
        doubtful: bool,
        tested: Tested = None,
        meant: Container[int] = (),
    ) -> list[T]:
        """Run each branch from the present state, and merge the states of those that go on.

        Returns the results of those that did not raise. An `Exit` result leaves the path.
        `tested` is shown the alternatives, and the one that goes on if the others left early.
        `meant` numbers the branches that the program is written to take, though an unknown value chooses.
        """
        heap, frame = self.heap, self.frame
        alternative, fork = self.alternative, self.latest_fork
        starts = Alternative.fork(alternative, len(branches)) if doubtful else [alternative] * len(branches)
        results: list[T] = []
        going_on: list[Writes] = []
        # Of the branches that go on: whether one passed an undecided test, or ends on another alternative.
        has_forked = has_strayed = False
        last_start = last_end = None
        left: list[tuple[Writes, Exit]] = []
        raised: Raised | None = None
        ration = self.ration() if doubtful else 0
        is_rationed = 0 < ration < self.steps + self.reserve
        for index, branch in enumerate(branches):
            start = starts[index]
            mark = heap.begin()
            self.alternative, self.latest_fork = start, heap.clock
            entered = heap.clock
            try:
                is_idle = is_rationed and index not in meant and start and not start.is_only_way_left()
                result: Any = self._rationed(branch, ration) if is_idle else branch()
            except Raised as error:
                raised, result = error, _RAISED
                if doubtful and self.alternative is not None:
                    self.alternative.failed = True
            writes = heap.undo(mark)
            if not isinstance(result, Exit):
                going_on.append(writes)
                last_start, last_end = start, self.alternative
                has_forked |= self.latest_fork != entered
                has_strayed |= last_end is not start
            elif result is not _RAISED:
                left.append((writes, result))
            if result is not _RAISED:
                results.append(result)
        self.alternative, self.latest_fork = alternative, fork
        if doubtful and tested:
            is_early_exit = bool(left) and len(going_on) == 1
            tested(starts, last_start if is_early_exit else None)
        if not results and raised:
            raise raised
        if not going_on:
            self._merge([writes for writes, _ in left], doubtful)
            return results
        for writes, how in left:
            (frame.loops[-1] if how is JUMP else frame).exits.append(writes)
        self._merge(going_on, doubtful)
        if len(going_on) < len(branches) or has_forked:
            self.latest_fork = heap.clock
        if len(going_on) == 1 and (left or has_strayed):
            self.alternative = last_end
        elif (doubtful and left) or has_strayed:
            self.stop_proving()
        return results

    @abstractmethod
    def ration(self) -> int:
        """The steps for a way that an unknown value chooses: a fault there counts only if all others fail."""

    def _rationed(self, branch: Callable[[], T], ration: int) -> T:
        """Work that can prove little must not take the steps of what follows it."""
        steps, reserve, budget = self.steps, self.reserve, self.budget
        self.steps = given = min(steps, ration)
        self.reserve = kept = min(reserve, ration)
        self.budget = min(budget, ration)
        try:
            return branch()
        finally:
            self.steps += steps - given
            self.reserve += reserve - kept
            self.budget = budget

    def stop_proving(self) -> None:
        """Nothing more on this path can be proved."""
        self.alternative = Alternative.fork(self.alternative, 2)[0]

    def _merge(self, branches: list[Writes], doubtful: bool) -> None:
        write = self.heap.write
        if len(branches) == 1:
            for (owner, key), value in branches[0].items():
                write(owner, key, value)
            return
        joiner = self.joiner(doubtful)
        first, *others = branches
        for cell in {cell: None for writes in branches for cell in writes}:
            owner, key = cell
            before = owner.cells.get(key)
            value = first.get(cell, before)
            # This test may repeat the one that made the union.
            joiner.doubtful = doubtful or type(before) is Union
            for writes in others:
                value = joiner.cells(key, value, writes.get(cell, before))
            write(owner, key, value)

    def rejoin(self, exits: list[Writes], is_final: bool = False) -> None:
        """Take in what branches that left early wrote. Their variables matter only at the end."""
        joiner, scope = self.joiner(True), self.frame.scope
        for writes in exits:
            for (owner, key), value in writes.items():
                if owner is not scope or is_final:
                    self.heap.write(owner, key, joiner.cells(key, owner.cells.get(key), value))
        exits.clear()

    def each(self, union: Union, action: Callable[[Value], Value]) -> Value:
        """Apply `action` to each option as a path of its own, and join the results."""
        doubtful = union.doubtful or not self.is_certain(union.born)
        if not self.spend():
            return UNKNOWN
        fork, alternative = self.latest_fork, self.alternative

        def branch(option: Value) -> Callable[[], Value]:
            return lambda: action(option)

        results = self.explore([branch(option) for option in union.options], doubtful)
        self.latest_fork, self.alternative = fork, alternative
        return self.joiner(doubtful).all(results)

    def visit_each(self, value: Value, action: Callable[[Value], object]) -> None:
        """Apply `action` for its events, to a value or to each option of a union."""
        if type(value) is not Union:
            action(value)
            return

        def visit(option: Value) -> Value:
            action(option)
            return UNKNOWN

        self.each(value, visit)

    def decide_each(self, union: Union, decide: Callable[[Value], Truth]) -> Truth:
        truths: set[Truth] = set()
        self.visit_each(union, lambda option: truths.add(decide(option)))
        if len(truths) == 1:
            return truths.pop()
        return (
            UNDECIDED
            if not truths or UNDECIDED in truths or union.doubtful or not self.is_certain(union.born)
            else BOTH_WAYS
        )
