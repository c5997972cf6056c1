"""The interpreter's state: the call stack, the path that led here, budgets and events."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.containers import CONTENT, MAX_ITEMS, Dict, Entries, Many, Seq
from jaxstatic_lint.engine.heap import Heap, Writes
from jaxstatic_lint.engine.joins import Joiner
from jaxstatic_lint.engine.objects import Class, Function, Instance, Partial, Scope
from jaxstatic_lint.engine.paths import Event, Raised, Side, Site, catches
from jaxstatic_lint.engine.thrift import Thrift
from jaxstatic_lint.engine.values import DOUBT, EITHER, UNKNOWN, Truth, Union, Value

if TYPE_CHECKING:
    from jaxstatic_lint.engine.library import Library
    from jaxstatic_lint.engine.modules import Modules

T = TypeVar("T")
STEP_BUDGET = 6000


class Frame:
    """One active call. `may_exit` says that Python has had a chance to end a recursion here."""

    __slots__ = (
        "args",
        "call",
        "exits",
        "function",
        "loops",
        "may_exit",
        "parent",
        "returns",
        "scope",
        "side",
        "statement",
        "yields",
    )

    def __init__(self, scope: Scope, parent: Frame | None, call: Site | None, side: Side | None) -> None:
        self.scope = scope
        self.parent = parent
        self.call = call
        self.side = side
        self.function: Function | None = None
        self.args: Args | None = None
        self.statement: ast.AST | None = None
        self.returns: list[tuple[Value, bool]] = []
        self.yields: list[Value] | None = None
        self.exits: list[Writes] = []
        self.loops: list[Loop] = []
        self.may_exit = False


@dataclass(slots=True)
class Loop:
    """A loop being run. `breaks` and `continues` hold the local variables at each such jump.

    `is_open`: nothing is known of what it runs over, such as a data loader.
    """

    node: ast.AST
    born: int
    iteration: int = 0
    is_open: bool = False
    length: float = math.inf
    breaks: list[dict[str, Value]] = field(default_factory=list)
    continues: list[dict[str, Value]] = field(default_factory=list)
    exits: list[Writes] = field(default_factory=list)


class Exit:
    """How a block ended, when it did not fall through."""


RETURN, JUMP = Exit(), Exit()
_RAISED = Exit()


class Machine:
    def __init__(
        self,
        library: Library,
        modules: Modules,
        scope: Scope,
        heap: Heap,
        run_function: Callable[[Machine, Function, Args], Value],
        instantiate: Callable[[Machine, Class, Args], Value],
    ) -> None:
        self.run_function = run_function
        self.instantiate = instantiate
        self.library = library
        self.modules = modules
        self.heap = heap
        self.root = scope
        self.frame = Frame(scope, None, None, None)
        self.depth = 0
        self.steps = STEP_BUDGET
        self.thrift: Thrift | None = None
        self.truncations = 0
        self.truncated_at: Site | None = None
        self.side: Side | None = None
        self.latest_fork = heap.base
        self.catching: tuple[frozenset[str], ...] = ()
        self.loops: tuple[Loop, ...] = ()
        self.partial: tuple[Partial, Args] | None = None
        self.decorating: ast.AST | None = None
        self.events: list[Event] = []
        self.entry: Any = None
        #: The transforms that are active, and other state that belongs to the models.
        self.context: Any = library.initial_context()
        self.notes: Any = library.new_notes(heap)
        #: Each definition that ran, with what its decorators made of it.
        self.defined: list[tuple[Function | Class, Value]] = []
        self.called: set[ast.AST] = set()
        self.active: set[ast.AST] = set()
        self.cycles = 0
        self.last_return: tuple[Frame, ast.Return] | None = None
        self.shares_calls = False
        self.memo: dict[object, Any] = {}
        self.observer: Callable[[Machine, ast.AST, str, Value], None] | None = None

    def site(self, node: ast.AST) -> Site:
        frame = self.frame
        return Site(frame.scope.source, node, frame.statement or node, frame.call, frame.function)

    def spend(self) -> bool:
        """Take one step from the budget; False once it is used up."""
        self.steps -= 1
        return self.steps > 0

    def truncate(self, node: ast.AST) -> None:
        self.truncations += 1
        self.truncated_at = self.truncated_at or self.site(node)

    def emit(self, event: Event) -> None:
        """Record an event. If an enclosing handler catches what it raises, go to that handler instead."""
        event.side, event.entry = self.side, self.entry
        self.events.append(event)
        if not event.raises:
            return
        if any(catches(handled, event.raises) for handled in self.catching):
            event.caught = True
            raise Raised(event.raises)
        if self.side is not None:
            self.side.failed = True

    def escape(self, args: Args) -> Value:
        """Code that cannot be seen receives these arguments, and may change them."""
        for value in args.values():
            if type(value) is Seq and value.kind in ("list", "set"):
                self.heap.write(value, CONTENT, Many(UNKNOWN))
            elif type(value) is Dict:
                self.heap.write(value, CONTENT, Entries(value.entries.known, UNKNOWN))
            elif type(value) is Class:
                value.set_trait(self, "opaque", True)
        return UNKNOWN

    def blurring(self, action: Callable[[], Value]) -> Value:
        """Run code whose changes hold only for a while, so that what it changes is unknown from here on."""
        heap = self.heap
        mark = heap.begin()
        try:
            return action()
        finally:
            for (owner, key), value in heap.undo(mark).items():
                if key == CONTENT and type(owner) in (Seq, Dict):
                    value = Many(UNKNOWN) if type(owner) is Seq else Entries({}, UNKNOWN)
                heap.write(owner, key, UNKNOWN if isinstance(value, Value) else value)

    # Building values

    def sequence(self, kind: str, items: Iterable[Value]) -> Seq:
        content = tuple(items)
        if len(content) > MAX_ITEMS:
            return self.many(kind, self.any_of(content))
        return Seq(self.heap.clock, kind, content)

    def new_tuple(self, *items: Value) -> Seq:
        return self.sequence("tuple", items)

    def many(self, kind: str, element: Value, varies: bool = False) -> Seq:
        return Seq(self.heap.clock, kind, Many(element, varies))

    def new_dict(self, entries: Entries) -> Dict:
        return Dict(self.heap.clock, entries)

    def instance(self, cls: Class, assumed: bool = False) -> Instance:
        return Instance(self.heap.clock, cls, assumed)

    def joiner(self, doubtful: bool) -> Joiner:
        return Joiner(self.heap.tick(), doubtful)

    def any_of(self, values: Iterable[Value]) -> Value:
        """One of `values`, with no way to tell which."""
        return self.joiner(True).all(values)

    # Paths

    def is_certain(self, born: int) -> bool:
        """Whether no undecided test has been passed since `born`. Such a test may repeat an earlier one."""
        return self.latest_fork <= born < self.heap.limit

    def explore(self, branches: Sequence[Callable[[], T]], doubtful: bool) -> list[T]:
        """Run each branch from the present state, and merge the states of those that go on.

        Returns the results of those that did not raise. An `Exit` result leaves the path.
        """
        heap, frame = self.heap, self.frame
        side, fork = self.side, self.latest_fork
        sides = Side.fork(side, len(branches)) if doubtful else [side] * len(branches)
        results: list[T] = []
        going_on: list[tuple[Writes, Side | None, Side | None, int]] = []
        left: list[tuple[Writes, Exit]] = []
        raised: Raised | None = None
        for branch, start in zip(branches, sides, strict=True):
            mark = heap.begin()
            self.side, self.latest_fork = start, heap.clock
            entered = heap.clock
            try:
                result: Any = branch()
            except Raised as error:
                raised, result = error, _RAISED
                if doubtful and self.side is not None:
                    self.side.failed = True
            writes = heap.undo(mark)
            if not isinstance(result, Exit):
                going_on.append((writes, start, self.side, self.latest_fork - entered))
            elif result is not _RAISED:
                left.append((writes, result))
            if result is not _RAISED:
                results.append(result)
        self.side, self.latest_fork = side, fork
        if not results and raised:
            raise raised
        if not going_on:
            self._merge([writes for writes, _ in left], doubtful)
            return results
        for writes, how in left:
            (frame.loops[-1] if how is JUMP else frame).exits.append(writes)
        self._merge([writes for writes, _, _, _ in going_on], doubtful)
        if len(going_on) < len(branches) or any(forked for _, _, _, forked in going_on):
            self.latest_fork = heap.clock
        if len(going_on) == 1 and (left or going_on[0][2] is not going_on[0][1]):
            self.side = going_on[0][2]
        elif (doubtful and left) or any(end is not start for _, start, end, _ in going_on):
            self.doubt()
        return results

    def doubt(self) -> None:
        """Nothing more on this path can be proved."""
        self.side = Side.fork(self.side, 2)[0]

    def _merge(self, branches: list[Writes], doubtful: bool) -> None:
        write = self.heap.write
        if len(branches) == 1:
            for (owner, key), value in branches[0].items():
                write(owner, key, value)
            return
        joiner = self.joiner(doubtful)
        for cell in {cell: None for writes in branches for cell in writes}:
            owner, key = cell
            before = owner.cells.get(key)
            value = branches[0].get(cell, before)
            # This test may repeat the one that made the union.
            joiner.doubtful = doubtful or type(before) is Union
            for writes in branches[1:]:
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
        fork, side = self.latest_fork, self.side

        def branch(option: Value) -> Callable[[], Value]:
            return lambda: action(option)

        results = self.explore([branch(option) for option in union.options], doubtful)
        self.latest_fork, self.side = fork, side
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
            DOUBT
            if not truths or DOUBT in truths or union.doubtful or not self.is_certain(union.born)
            else EITHER
        )
