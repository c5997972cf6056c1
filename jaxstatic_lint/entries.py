"""Where analysis starts in one file: its top level, its functions and methods, and its transforms."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from jaxstatic_lint.assumptions import (
    CONSTRUCTORS,
    assumed_arguments,
    binds_own_name,
    call_at,
    declared_value,
    optional_value,
    reassigned_attributes,
)
from jaxstatic_lint.engine import calls, classes, statements
from jaxstatic_lint.engine.arguments import Args, Signature
from jaxstatic_lint.engine.heap import Heap
from jaxstatic_lint.engine.machine import STEP_BUDGET, Machine
from jaxstatic_lint.engine.modules import Module, Modules
from jaxstatic_lint.engine.objects import Class, Descriptor, Function, Instance, Scope
from jaxstatic_lint.engine.paths import Event, Raised, Side, Site
from jaxstatic_lint.engine.thrift import Thrift
from jaxstatic_lint.engine.values import UNKNOWN, Value
from jaxstatic_lint.models.handles import is_absent
from jaxstatic_lint.models.jit import Jit
from jaxstatic_lint.models.pallas import Launcher
from jaxstatic_lint.models.tracing import Wrapping
from jaxstatic_lint.models.transformed import Transformed
from jaxstatic_lint.project.files import is_test_file

MAX_NESTING = 6
#: With made-up arguments, deep calls find little that their own entry points do not. Tests are run anyway.
FUNCTION_STEP_BUDGET, TEST_STEP_BUDGET = 800, 60
#: Past this many steps in a test file, only the tests that transform a function themselves are analysed.
FREE_TEST_STEPS = 100
_TRANSFORMS = re.compile(r"jit|[vp]map|grad|jac|lax\.|pallas_call|remat|checkpoint")
_EXPECTS_FAILURE = re.compile(r"aises\w*\(")
_DEFINITION = re.compile(r"[ \t]+def ")


@dataclass(eq=False)
class Start:
    """One entry point. `fragile` names the defaults that are passed, to see whether they can be."""

    kind: Literal["module", "function", "transformed"]
    function: Function | None = None
    owner: Class | None = None
    transformed: Transformed | None = None
    passed: tuple[str, ...] = ()
    fragile: frozenset[str] = frozenset()

    @property
    def is_program(self) -> bool:
        """A `main` counts, though a library such as Hydra may be what calls it."""
        return self.kind == "module" or (self.function is not None and self.function.name == "main")

    @property
    def explores_none(self) -> bool:
        return self.kind != "module"


def new_machine(modules: Modules, scope: Scope, heap: Heap) -> Machine:
    vm = Machine(modules.library, modules, scope, heap, calls.run_function, classes.instantiate)
    vm.entry = Start("module")
    return vm


class Explorer:
    """Runs every entry point of a loaded module. The module is left as it was."""

    def __init__(self, module: Module, vm: Machine) -> None:
        assert module.vm is not None
        self.module = module
        self.loaded = module.vm
        self.vm = vm
        self.source = vm.root.source
        self.truncated: list[Site] = [module.vm.truncated_at] if module.vm.truncated_at else []
        self._started: set[object] = set()
        self._reached: set[int] = set()
        self._thrift = Thrift()
        self._is_test_file = is_test_file(self.source.path)
        self._steps_spent = 0
        self._instances: dict[Class, Instance] = {}

    def run(self) -> list[Event]:
        vm, loaded = self.vm, self.loaded
        vm.context, vm.called = loaded.context, set(loaded.called)
        vm.notes.called |= loaded.notes.called
        vm.notes.given_arrays |= loaded.notes.given_arrays
        with self._isolated():
            for (owner, key), value in self.module.foreign.items():
                vm.heap.write(owner, key, value)
            self._run_main()
            self._run_definitions(
                [*loaded.defined, *vm.defined], [*loaded.notes.wrappings, *vm.notes.wrappings]
            )
        return [*loaded.events, *vm.events]

    def _run_main(self) -> None:
        vm = self.vm
        fresh, vm.notes.path = vm.notes.path, self.loaded.notes.path
        vm.side = self.loaded.side
        with suppress(Raised):
            for statement in (statement for block in self.module.main_blocks for statement in block.body):
                vm.steps = STEP_BUDGET if vm.truncations < 20 else 0
                statements.run_block(vm, [statement])
        self._note_truncation()
        vm.notes.path, vm.shares_calls = fresh, True

    def _run_definitions(
        self, defined: list[tuple[Function | Class, Value]], wrappings: list[Wrapping]
    ) -> None:
        vm = self.vm
        # What the program itself calls needs no made-up arguments.
        run_by_program, called_by_program = set(vm.called), set(vm.notes.called)
        self._run_each(defined, run_by_program, 0)
        hidden = {inner for inner, value in defined if isinstance(value, Function) and value is not inner}
        for wrapping in reversed(wrappings):
            transformed, function = wrapping.transformed, wrapping.transformed.source_function
            is_private = function is None or function.name.startswith(("_", "<")) or function in hidden
            is_private = is_private or not transformed.is_decorator
            is_called = transformed in (vm.notes.called if is_private else called_by_program)
            self._run_transformed(wrapping, 0, is_called=is_called)

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        heap = self.vm.heap
        mark = heap.begin()
        try:
            yield
        finally:
            heap.undo(mark)

    def _note_truncation(self) -> None:
        if self.vm.truncated_at is not None:
            self.truncated.append(self.vm.truncated_at)
            self.vm.truncated_at = None

    def _budget(self, start: Start) -> int:
        if not _is_thrifty(start):
            return STEP_BUDGET
        return TEST_STEP_BUDGET if self._is_test_file else FUNCTION_STEP_BUDGET

    def _attempt(self, start: Start, action: Callable[[], Value], side: Side | None = None) -> Value:
        vm = self.vm
        context = vm.context
        vm.entry, vm.side, vm.latest_fork = start, side, vm.heap.base
        vm.steps, vm.thrift = self._budget(start), self._thrift if _is_thrifty(start) else None
        vm.frame.statement = None
        try:
            return action()
        except Raised:
            return UNKNOWN
        finally:
            self._steps_spent += self._budget(start) - vm.steps
            vm.context = context
            vm.frame.exits.clear()
            self._note_truncation()

    @contextmanager
    def _with_leftovers(self, depth: int) -> Iterator[None]:
        """Afterwards, start from whatever the block defined or transformed and did not call."""
        vm = self.vm
        outer = vm.defined, vm.notes.wrappings
        vm.defined, vm.notes.wrappings = [], []
        defined, wrappings = vm.defined, vm.notes.wrappings
        with self._isolated():
            yield
            self._reached.update(
                d.node.lineno for d, _ in defined if d.node and d.scope.source is self.source
            )
            if depth < MAX_NESTING:
                for wrapping in reversed(wrappings):
                    if wrapping.transformed not in vm.notes.called:
                        self._run_transformed(wrapping, depth + 1)
                self._run_each(defined, vm.called, depth + 1)
        vm.defined, vm.notes.wrappings = outer

    def _is_first(self, key: object) -> bool:
        is_first = key not in self._started
        self._started.add(key)
        return is_first

    # Functions and methods

    def _run_each(
        self, defined: list[tuple[Function | Class, Value]], called: set[ast.AST], depth: int
    ) -> None:
        own = [(definition, value) for definition, value in defined if definition.scope.source is self.source]
        methods: dict[Class, list[tuple[Function, Value]]] = {}
        for definition, value in own:
            if isinstance(definition, Function) and definition.owner is not None:
                methods.setdefault(definition.owner, []).append((definition, value))
        for definition, value in own:
            if isinstance(definition, Class):
                if self._is_first(definition.node):
                    self._run_class(definition, methods.get(definition, []), called, depth)
            elif definition.owner is None and definition.node not in called:
                self._run_function(definition, value, None, depth)

    def _run_function(self, function: Function, value: Value, receiver: Value | None, depth: int) -> None:
        if (isinstance(value, Transformed) and value.is_entry_point) or not self._is_first(function.node):
            return
        if type(value) is Descriptor:
            receiver = (
                function.owner
                if value.kind == "classmethod"
                else None
                if value.kind == "staticmethod"
                else receiver
            )
            value = value.function if value.setter is None else function
        if isinstance(value, Transformed) and value.is_entry_point:
            return
        # Only a wrapper that is in sight can say how the function is called.
        target = value if isinstance(value, Function | Transformed) or type(value) is Instance else function
        start = Start("function", function, function.owner)
        body = "\n".join(self.source.lines[function.node.lineno - 1 : function.node.end_lineno])
        if self._is_test_file and self._steps_spent > FREE_TEST_STEPS and not _TRANSFORMS.search(body):
            return
        if _EXPECTS_FAILURE.search(body):
            # What it defines may be meant to fail.
            depth = MAX_NESTING
        for uses_defaults in (True, False):
            with self._with_leftovers(depth):
                self._attempt(
                    start,
                    partial(self._call, target, function.declared, function.node, receiver, uses_defaults),
                )
                if target is not function and function.node not in self.vm.called:
                    self._attempt(
                        start,
                        partial(
                            self._call, function, function.declared, function.node, receiver, uses_defaults
                        ),
                    )
            if not self._hides_definitions(function):
                break

    def _hides_definitions(self, function: Function) -> bool:
        """Whether the defaults have steered round a nested function, which may be a transformed one."""
        if all(parameter.default is None for parameter in function.declared.parameters):
            return False
        node, lines = function.node, self.source.lines
        rows = range(node.lineno + 1, (node.end_lineno or 0) + 1)
        return any(_DEFINITION.match(lines[row - 1]) and row not in self._reached for row in rows)

    def _call(
        self, target: Value, signature: Signature, node: ast.AST, receiver: Value | None, uses_defaults: bool
    ) -> Value:
        args = assumed_arguments(
            self.vm,
            signature,
            node,
            receiver,
            lambda p: None if uses_defaults else declared_value(self.vm, p, signature),
        )
        return target.call(self.vm, args)

    def _run_class(
        self, cls: Class, methods: list[tuple[Function, Value]], called: set[ast.AST], depth: int
    ) -> None:
        pending = [
            (f, value) for f, value in methods if f.node not in called and f.name not in CONSTRUCTORS[:2]
        ]
        inherited = [
            value
            for base in cls.mro[1:]
            for name, value in base.cells.items()
            if isinstance(value, Jit) and cls.find(name) is value
        ]
        constructs = any(f.name in CONSTRUCTORS and f.node not in called for f, _ in methods)
        if cls.node is None or not (pending or inherited or constructs):
            return
        with self._with_leftovers(depth):
            instance = self._assumed_instance(cls, cls.node)
            for function, value in pending:
                first = function.declared.parameters[:1]
                is_class_bound = bool(first) and first[0].name == "cls"
                self._run_function(function, value, cls if is_class_bound else instance, depth)
            for jitted in inherited if methods else ():
                source = jitted.source_function
                if jitted not in self.vm.notes.called or source is None or source.node not in called:
                    self._trace(jitted, cls.node, instance, None, depth)

    def _assumed_instance(self, cls: Class, node: ast.AST) -> Instance:
        """As its constructor leaves it, apart from the attributes that other methods assign."""
        vm = self.vm
        constructor = cls.find("__init__")
        function = (
            constructor
            if isinstance(constructor, Function) and "__wrapped__" not in constructor.cells
            else None
        )

        def construct() -> Value:
            if function is None:
                return classes.instantiate(
                    vm, cls, Args(call_at(node), [], star=constructor and UNKNOWN), True
                )
            args = assumed_arguments(self.vm, function.declared, node, UNKNOWN, lambda parameter: None)
            return classes.instantiate(vm, cls, args.drop(1), True)

        made = self._attempt(Start("function", function, cls), construct)
        instance = made if type(made) is Instance else vm.instance(cls, True)
        for name in reassigned_attributes(cls):
            if type(cls.find(name)) is not Descriptor:
                instance.cells[name] = UNKNOWN
        self._instances[cls] = instance
        return instance

    # Transformed functions

    def _run_transformed(self, wrapping: Wrapping, depth: int, *, is_called: bool = False) -> None:
        transformed = wrapping.transformed
        function = transformed.source_function
        here = next((site for site in transformed.wrapped.chain() if site.source is self.source), None)
        if (
            function is None
            or here is None
            or self.source not in (function.scope.source, transformed.wrapped.source)
        ):
            return
        if not self._is_first((transformed.wrapped.node, function.node)):
            return
        side = None if transformed.is_decorator else wrapping.side
        with self._isolated():
            receiver = self._receiver(transformed, here.node)
            if not is_called:
                self._trace(transformed, here.node, receiver, side, depth)
            # Another file's defaults are no concern of a program that jits its function for a call or two.
            is_borrowed = is_called and function.scope.source is not self.source
            if (
                isinstance(transformed, Jit)
                and transformed.compiles
                and transformed.reads_signature
                and not is_borrowed
            ):
                self._trace_with_defaults(transformed, here.node, receiver, side)

    def _receiver(self, transformed: Transformed, node: ast.AST) -> Value | None:
        """What stands for `self` or `cls`, if the transformed function is an unbound method."""
        signature = transformed.signature(self.vm)
        function = signature and signature.function
        if not signature or not function or not function.owner or not signature.parameters:
            return None
        # An override may take its signature from the base class, with `functools.wraps`.
        written = transformed.function
        owner = (written.owner if isinstance(written, Function) else None) or function.owner
        first = signature.parameters[0]
        if first.node is not function.declared.parameters[0].node or first.name not in ("self", "cls"):
            return None
        if first.name == "cls":
            return owner
        with self._muted():
            return self._instances.get(owner) or self._assumed_instance(owner, node)

    @contextmanager
    def _muted(self) -> Iterator[None]:
        """For work that another entry point repeats."""
        vm = self.vm
        saved = vm.events, vm.defined, vm.notes.wrappings
        vm.events, vm.defined, vm.notes.wrappings = [], [], []
        try:
            yield
        finally:
            vm.events, vm.defined, vm.notes.wrappings = saved

    def _trace(
        self, transformed: Transformed, node: ast.AST, receiver: Value | None, side: Side | None, depth: int
    ) -> None:
        start = _start_of(transformed, receiver)

        def call() -> Value:
            if isinstance(transformed, Launcher):
                return transformed.call(self.vm, Args(call_at(node), []))
            signature = transformed.signature(self.vm)
            if signature is None:
                return UNKNOWN
            args = assumed_arguments(
                self.vm, signature, node, receiver, partial(optional_value, self.vm, signature)
            )
            start.passed = _traced_names(transformed, signature, args)
            return transformed.call(self.vm, args)

        with self._with_leftovers(depth):
            self._attempt(start, call, side)

    def _trace_with_defaults(
        self, jitted: Jit, node: ast.AST, receiver: Value | None, side: Side | None
    ) -> None:
        signature = jitted.marking.signature
        if signature is None:
            return
        count = len(signature.positional)
        fragile = frozenset(
            parameter.name
            for index, parameter in enumerate(signature.parameters)
            if parameter.node and parameter.default and not is_absent(parameter.default)
            if not binds_own_name(signature, parameter) and parameter.name not in jitted.marking.parameters()
            if jitted.marking.covers(index if parameter.by_position else parameter.name, count) is False
        )
        if not fragile:
            return
        start = _start_of(jitted, receiver)
        start.fragile = fragile

        def call() -> Value:
            args = assumed_arguments(
                self.vm, signature, node, receiver, lambda p: p.default if p.node else None
            )
            start.passed = _traced_names(jitted, signature, args)
            return jitted.run(self.vm, args)

        with self._with_leftovers(MAX_NESTING):
            self._attempt(start, call, side)


def _is_thrifty(start: Start) -> bool:
    return start.kind == "function" and not start.is_program


def _start_of(transformed: Transformed, receiver: Value | None) -> Start:
    function = transformed.source_function
    owner = receiver.cls if type(receiver) is Instance else function.owner if function else None
    return Start("transformed", function, owner, transformed)


def _traced_names(transformed: Transformed, signature: Signature, args: Args) -> tuple[str, ...]:
    slots = [
        slot
        for slot, _ in args.slots()
        if not (isinstance(transformed, Jit) and transformed.is_static(slot, args))
    ]
    return tuple(parameter.name for slot in slots if (parameter := signature.find(slot)))
