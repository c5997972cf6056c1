"""Running a function of the analysed program on descriptions of its arguments."""

from __future__ import annotations

import ast
from typing import NamedTuple

from jaxstatic_lint.engine import expressions, statements
from jaxstatic_lint.engine.arguments import Args, AssumedCall
from jaxstatic_lint.engine.containers import Seq, named_entries
from jaxstatic_lint.engine.heap import Mutable
from jaxstatic_lint.engine.machine import Frame, Machine
from jaxstatic_lint.engine.objects import CallableValue, Function, Instance, Scope
from jaxstatic_lint.engine.paths import Raised
from jaxstatic_lint.engine.values import NONE, UNKNOWN, Const, Static, Value

MAX_DEPTH = 60
MAX_REENTRIES = 3
NEAR_DEPTH = 1


class Summary(NamedTuple):
    args: Args
    result: Value


def run_function(vm: Machine, function: Function, args: Args) -> Value:
    if vm.steps <= 0 or vm.depth >= MAX_DEPTH:
        return _not_followed(vm, args)
    thrift = vm.thrift
    if thrift is None or not vm.depth:
        return _follow(vm, function, args)
    callee, steps = (function.node, bool(vm.context.traces)), vm.steps
    # Under a switch a fault seldom counts, so a call there is worth the least.
    if not thrift.admits(callee, 0 if vm.side is not None else 2 if vm.depth <= NEAR_DEPTH else 1):
        return _not_followed(vm, args)
    try:
        return _follow(vm, function, args)
    finally:
        thrift.note(callee, steps - vm.steps)


def _not_followed(vm: Machine, args: Args) -> Value:
    vm.truncate(args.node)
    for value in args.values():
        if type(value) is Instance and (value.cls.record is None or value.cls.record.hashing != "fields"):
            for name, held in list(value.cells.items()):
                if not isinstance(held, CallableValue):
                    vm.heap.write(value, name, UNKNOWN)
    return vm.escape(args)


def _follow(vm: Machine, function: Function, args: Args) -> Value:
    if function.node in vm.active and not _may_reenter(vm, function, args):
        vm.cycles += 1
        return UNKNOWN
    key = _memo_key(vm, function, args)
    if key is None:
        return _run(vm, function, args)
    summary = vm.memo.get(key)
    if summary is not None and (result := _recalled(vm, summary.result, summary.args, args)):
        return result
    heap = vm.heap
    effects = _effects(vm)
    oldest, heap.oldest_written = heap.oldest_written, heap.limit
    start = heap.tick()
    try:
        result = _run(vm, function, args)
        if heap.oldest_written >= start and effects == _effects(vm):
            vm.memo[key] = Summary(args, result)
    finally:
        heap.oldest_written = min(oldest, heap.oldest_written)
    return result


def _effects(vm: Machine) -> tuple[int, ...]:
    return len(vm.events), vm.truncations, vm.cycles, vm.notes.count


def _memo_key(vm: Machine, function: Function, args: Args) -> object:
    """Only calls that depend on nothing but immutable arguments and unchanged modules are shared."""
    if function.scope.parent is not None or args.is_open or not vm.shares_calls:
        return None
    keys = [value.memo_key() for value in args.positional]
    for name, value in args.keywords.items():
        keys += (name, value.memo_key())
    context = vm.context.memo_key
    return (
        None
        if None in keys or context is None
        else (function, context, bool(vm.catching), bool(vm.loops), *keys)
    )


def _recalled(vm: Machine, result: Value, before: Args, now: Args, depth: int = 0) -> Value | None:
    if result is UNKNOWN or type(result) is Const or type(result) is Static:
        return result
    if result.is_array:
        return vm.library.recalled(vm, result, before, now)
    if type(result) is Seq and result.kind == "tuple" and depth < 2:
        members = [_recalled(vm, member, before, now, depth + 1) for member in result.members()]
        found = [member for member in members if member is not None]
        if len(found) == len(members):
            return (
                vm.new_tuple(*found)
                if result.items is not None
                else result
                if found == [*result.members()]
                else None
            )
    return None


def _may_reenter(vm: Machine, function: Function, args: Args) -> bool:
    earlier: list[Frame] = []
    cannot_exit = is_endless = True
    frame: Frame | None = vm.frame
    while frame is not None and len(earlier) < MAX_REENTRIES:
        cannot_exit = cannot_exit and not frame.may_exit and frame.side is vm.side
        if frame.function is not None and frame.function.node is function.node:
            earlier.append(frame)
            is_endless = (
                is_endless and cannot_exit and frame.function is function and _alike(frame.args, args)
            )
            if is_endless and len(earlier) == 2:
                vm.library.recursed(vm, function, args)
                return False
        frame = frame.parent
    # A recursion that nothing decides would otherwise multiply the work at each level.
    is_informative = any(type(value) is Const or isinstance(value, Mutable) for value in args.values())
    return len(earlier) < (MAX_REENTRIES if is_informative or cannot_exit else 1)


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
        return UNKNOWN
    caller = vm.frame
    frame = Frame(scope, caller, vm.site(args.node), vm.side)
    frame.function, frame.args = function, args
    saved = vm.latest_fork, vm.partial, vm.decorating
    vm.frame, vm.partial, vm.decorating = frame, None, None
    vm.depth += 1
    is_outermost = node not in vm.active
    vm.active.add(node)
    if vm.side is None:
        vm.called.add(node)
    try:
        if vm.observer is not None:
            for parameter in function.declared.parameters:
                vm.observer(vm, parameter.node or node, parameter.name, scope.cells[parameter.name])
        return _run_body(vm, frame, node)
    finally:
        vm.frame, vm.side = caller, frame.side
        vm.latest_fork, vm.partial, vm.decorating = saved
        vm.depth -= 1
        if is_outermost:
            vm.active.discard(node)


def _run_body(vm: Machine, frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Value:
    if isinstance(node, ast.Lambda):
        vm.steps -= 1
        frame.statement = node
        return expressions.evaluate(vm, node.body)
    try:
        if statements.run_block(vm, node.body) is None:
            frame.returns.append((NONE, vm.side is not frame.side))
    except Raised as error:
        if vm.side is not frame.side and vm.side is not None:
            vm.side.failed = True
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


def _is_placeholder(node: ast.FunctionDef) -> bool:
    """The body is only `pass`, `...` or a docstring."""
    last = node.body[-1]
    is_empty = type(last) is ast.Pass or (type(last) is ast.Expr and type(last.value) is ast.Constant)
    return is_empty and len(node.body) <= 2
