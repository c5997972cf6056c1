"""Running a function of the analysed program on descriptions of its arguments."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine.interpret.evaluation import evaluate, run_block
from jaxstatic_lint.engine.interpret.frames import Frame
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.values.arguments import Args, AssumedCall
from jaxstatic_lint.engine.values.base import NONE, UNKNOWN, Const, Static, Unknown, Value
from jaxstatic_lint.engine.values.containers import Seq, named_entries
from jaxstatic_lint.engine.values.heap import Mutable
from jaxstatic_lint.engine.values.objects import CallableValue, Function, Instance, Scope
from jaxstatic_lint.engine.values.paths import Raised
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.syntax.walking import about_nodes

MAX_DEPTH = 60
MAX_REENTRIES = 3
#: A function of more statements is worth following only with something known about its arguments.
SHORT_FUNCTION = 8
#: For one call into an installed library, less what it calls back.
LIBRARY_STEPS = 400


def run_function(vm: Machine, function: Function, args: Args) -> Value:
    if _would_tell_nothing(vm, function, args):
        return UNKNOWN
    if vm.steps <= 0 or vm.depth >= MAX_DEPTH:
        vm.give_up(args.node, "budget" if vm.steps <= 0 else "depth", function.qualname)
        return _not_followed(vm, args)
    if function.node in vm.active and not _may_reenter(vm, function, args):
        vm.give_up(args.node, "recursion", function.qualname)
        return UNKNOWN
    if function.scope.source.is_installed == vm.frame.scope.source.is_installed:
        return _run(vm, function, args)
    return (_enter_library if function.scope.source.is_installed else _call_back)(vm, function, args)


def _enter_library(vm: Machine, function: Function, args: Args) -> Value:
    """An installed library's machinery gets few steps, and they are not the user's code's."""
    if (vm.entry, function.node) in vm.too_costly:
        vm.give_up(args.node, "budget", function.qualname)
        return _not_followed(vm, args)
    outer, vm.parked_steps, vm.steps = vm.parked_steps, vm.steps, LIBRARY_STEPS
    try:
        return _run(vm, function, args)
    except Raised:
        if vm.catching:
            raise
        # A library may raise only because we misread it. That must not hide the user's next lines.
        return UNKNOWN
    finally:
        if vm.steps <= 0:
            vm.too_costly.add((vm.entry, function.node))
        vm.steps, vm.parked_steps = (vm.parked_steps or 0) - (LIBRARY_STEPS - max(vm.steps, 0)) // 2, outer


def _call_back(vm: Machine, function: Function, args: Args) -> Value:
    if vm.parked_steps is None:
        return _run(vm, function, args)
    left, vm.steps = vm.steps, vm.parked_steps
    try:
        return _run(vm, function, args)
    finally:
        vm.parked_steps, vm.steps = vm.steps, left


def _would_tell_nothing(vm: Machine, function: Function, args: Args) -> bool:
    """A made-up call only hands on its made-up arguments, as the callee's own entry point does anyway."""
    if (
        vm.entry.is_program
        or vm.entry.is_thorough
        or vm.context.began is not None
        or not vm.depth
        or function.scope.parent is not None
    ):
        return False
    values, entered = args.values(), vm.entry.function
    if entered is None or entered.name == "__init__":
        # The instance is still being made, and its methods need all of it.
        return False
    if function is entered or not values or outline.length_of(function.node) <= SHORT_FUNCTION:
        return False
    return all(type(v) in (Unknown, Static) or (type(v) is Instance and v.assumed) for v in values)


def _not_followed(vm: Machine, args: Args) -> Value:
    for value in args.values():
        if type(value) is Instance and (value.cls.record is None or value.cls.record.hashing != "fields"):
            for name, held in list(value.cells.items()):
                if not isinstance(held, CallableValue):
                    vm.heap.write(value, name, UNKNOWN)
    return vm.forget_contents(args)


def _may_reenter(vm: Machine, function: Function, args: Args) -> bool:
    earlier: list[Frame] = []
    cannot_exit = is_endless = is_unchecked = True
    frame: Frame | None = vm.frame
    while frame is not None and len(earlier) < MAX_REENTRIES:
        cannot_exit = cannot_exit and not frame.may_exit and frame.alternative is vm.alternative
        if frame.function is not None and frame.function.node is function.node:
            earlier.append(frame)
            # What the callers of the outermost one did has no bearing on it.
            is_unchecked = cannot_exit
            is_endless = (
                is_endless and cannot_exit and frame.function is function and _alike(frame.args, args)
            )
            if is_endless and len(earlier) == 2:
                vm.library.recursed(vm, function, args)
                return False
        frame = frame.parent
    # A recursion that nothing decides would otherwise multiply the work at each level.
    is_informative = any(type(value) is Const or isinstance(value, Mutable) for value in args.values())
    return len(earlier) < (MAX_REENTRIES if is_informative or is_unchecked else 1)


def _alike(before: Args | None, now: Args) -> bool:
    """Whether nothing but numbers has changed: a call on another object may end by another method."""
    if before is None or len(before.values()) != len(now.values()):
        return False
    return all(a is b or _is_numeric(b) for a, b in zip(before.values(), now.values(), strict=True))


def _is_numeric(value: Value) -> bool:
    members = value.members() if type(value) is Seq and value.kind == "tuple" else (value,)
    return all(m.is_array or m is UNKNOWN or type(m) is Const or type(m) is Static for m in members)


def _bind(vm: Machine, function: Function, args: Args, variables: dict[str, Value]) -> bool:
    signature = function.declared
    positional, count = args.positional, len(args.positional)
    keywords = dict(args.keywords) if args.keywords else None
    index = 0
    for parameter in signature.parameters:
        name = parameter.name
        if parameter.by_position and index < count:
            value = positional[index]
            index += 1
        elif keywords and parameter.by_keyword and name in keywords:
            value = keywords.pop(name)
        elif (args.star is not None and parameter.by_position) or args.double_star is not None:
            is_surely_starred = args.double_star is None and parameter.default is None
            value = args.star.another() if is_surely_starred and args.star else UNKNOWN
        elif parameter.default is not None:
            value = parameter.default
        else:
            return False
        if value.is_array and parameter.node is not None and parameter.node.annotation is not None:
            default = parameter.default
            if type(default) is not Const or default.value is not None:
                value = value.annotated(vm, parameter.node.annotation, function.scope)
        variables[name] = value
    if signature.varargs is not None:
        rest = positional[index:]
        is_open = args.star is not None
        variables[signature.varargs] = (
            vm.many("tuple", vm.any_of([*rest, args.star or UNKNOWN]))
            if is_open
            else vm.sequence("tuple", rest)
        )
    elif index < count:
        return False
    if signature.varkw is not None:
        is_entry_point = type(args.node) is AssumedCall and function is vm.entry.function
        hidden = UNKNOWN if is_entry_point else args.double_star
        variables[signature.varkw] = vm.new_dict(named_entries((keywords or {}).items(), hidden))
    elif keywords:
        return False
    return True


def _run(vm: Machine, function: Function, args: Args) -> Value:
    node = function.node
    scope = Scope(vm.heap.clock, function.scope.source, function.scope, function.qualname + ".<locals>.")
    if not _bind(vm, function, args, scope.cells):
        vm.give_up(args.node, "arguments", function.qualname)
        return UNKNOWN
    caller = vm.frame
    frame = Frame(scope, caller, vm.site(args.node), vm.alternative)
    frame.function, frame.args = function, args
    if function.is_annotated:
        frame.contract = vm.library.annotated_call(vm, function, args, scope.cells)
    saved = vm.latest_fork, vm.partial, vm.decorating
    vm.frame, vm.partial, vm.decorating = frame, None, None
    vm.depth += 1
    is_outermost = node not in vm.active
    vm.active.add(node)
    if vm.alternative is None:
        vm.called.add(node)
    try:
        if vm.observer is not None:
            for parameter in function.declared.parameters:
                vm.observer(vm, parameter.node or node, parameter.name, scope.cells[parameter.name])
        return _run_body(vm, frame, node)
    finally:
        vm.frame, vm.alternative = caller, frame.alternative
        vm.latest_fork, vm.partial, vm.decorating = saved
        vm.depth -= 1
        if is_outermost:
            vm.active.discard(node)


def _run_body(vm: Machine, frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Value:
    if isinstance(node, ast.Lambda):
        vm.steps -= 1
        frame.statement = node
        return evaluate(vm, node.body)
    try:
        if run_block(vm, node.body) is None:
            frame.returns.append((NONE, vm.alternative is not frame.alternative))
    except Raised as error:
        if vm.alternative is not frame.alternative and vm.alternative is not None:
            vm.alternative.failed = True
        if error.names == ("NotImplementedError",) and not frame.returns and frame.statement in node.body:
            # An abstract method: a subclass supplies the real one.
            return UNKNOWN
        if not frame.returns:
            raise
    if frame.exits:
        vm.rejoin(frame.exits, is_final=True)
    if frame.yields is not None:
        return vm.many("iterator", vm.any_of(frame.yields))
    returns = frame.returns
    if isinstance(node, ast.AsyncFunctionDef) or not returns or _is_placeholder(node):
        return UNKNOWN
    if len(returns) == 1:
        return returns[0][0]
    return vm.joiner(any(doubtful for _, doubtful in returns)).all(value for value, _ in returns)


@about_nodes
def _is_placeholder(node: ast.FunctionDef) -> bool:
    """The body is only `pass`, `...` or a docstring."""
    return type(node.body[-1]) is not ast.Return and all(
        type(part) is ast.Pass or outline.is_constant(part) for part in node.body
    )
