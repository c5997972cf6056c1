"""Models of Python's built-in functions."""

from __future__ import annotations

import ast
from functools import partial

from jaxstatic_lint.engine.interpret import attributes, names, operators, typechecks
from jaxstatic_lint.engine.interpret.library import HANDLERS, models, under
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.methods import entries_from
from jaxstatic_lint.engine.interpret.subscripts import content_of, members_of
from jaxstatic_lint.engine.values.arguments import Args
from jaxstatic_lint.engine.values.base import (
    BOTH_WAYS,
    COUNTER,
    FALSE,
    NONE,
    SIZE,
    SOME_STR,
    TRUE,
    UNDECIDED,
    UNKNOWN,
    Const,
    Slice,
    Static,
    Union,
    Value,
    computed,
    from_truth,
    is_doubtful,
    kind_of,
    static,
)
from jaxstatic_lint.engine.values.containers import Dict, Entries, Many, Seq, constants, named_entries
from jaxstatic_lint.engine.values.objects import Class, Descriptor, Instance, ModuleRef, Super

_ADD, _LESS, _POWER, _FLOOR = ast.Add(), ast.Lt(), ast.Pow(), ast.FloorDiv()


def _convert(name: str, vm: Machine, args: Args) -> Value:
    value = args.get(0) or Const(0)
    if name == "bool":
        return from_truth(value.truth(vm, args.node))
    value.convert(vm, name, args.node)
    if (
        type(value) is Const
        and len(args.positional) == 1
        and name != "complex"
        and len(repr(value.value)) < 100
    ):
        try:
            return Const((int if name == "int" else float)(value.value))
        except (ArithmeticError, TypeError, ValueError):
            return UNKNOWN
    is_kept = name == "int" and (value is COUNTER or (type(value) is Static and value.formula is not None))
    return value if is_kept else computed(name, is_doubtful(value))


def _collect(kind: str, vm: Machine, args: Args) -> Value:
    source = args.get(0)
    result = Seq(vm.heap.clock, kind, () if source is None else content_of(vm, source, args.node))
    if "set" in kind:
        for member in result.members():
            member.convert(vm, "hash", args.node)
    return result


def _describe(kind: str, vm: Machine, args: Args) -> Value:
    return Descriptor(kind, args.at(0, "fget"), args.get(1, "fset"))


for _name in ("int", "float", "complex", "bool"):
    HANDLERS["builtins." + _name] = partial(_convert, _name)
for _name in ("tuple", "list", "set", "frozenset"):
    HANDLERS["builtins." + _name] = partial(_collect, _name)
for _name in ("staticmethod", "classmethod", "property"):
    HANDLERS["builtins." + _name] = partial(_describe, _name)
HANDLERS["functools.cached_property"] = partial(_describe, "cached_property")
HANDLERS["builtins.iter"] = lambda vm, args: vm.many(
    "iterator", vm.any_of(members_of(vm, args.at(0), args.node))
)


@models("builtins.len")
def length(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    if type(value) is Instance and (method := value.method("__len__")):
        result = method.call(vm, Args(args.node, []))
        return result if kind_of(result) == "int" else static("int")
    if value.is_one_array:
        value.convert(vm, "len", args.node)
    return vm.each(value, lambda option: option.length()) if type(value) is Union else value.length()


@models("builtins.range")
def make_range(vm: Machine, args: Args) -> Value:
    for index, bound in enumerate(args.positional):
        bound.convert(vm, "range", args.node_of(index))
    bounds = [bound.value for bound in args.positional if type(bound) is Const and type(bound.value) is int]
    if (
        len(bounds) == len(args.positional)
        and 0 < len(bounds) <= 3
        and bounds[2:] != [0]
        and not args.is_open
    ):
        return Const(range(*bounds))
    return vm.many("range", COUNTER, not any(map(is_doubtful, args.positional)))


@models("builtins.slice")
def make_slice(vm: Machine, args: Args) -> Value:
    bounds = [NONE, *args.positional] if len(args.positional) == 1 else args.positional
    return UNKNOWN if args.is_open else Slice(*[*bounds, NONE, NONE, NONE][:3])


@models("collections.OrderedDict")
def make_ordered_dict(vm: Machine, args: Args) -> Value:
    return Dict(vm.heap.clock, entries_from(vm, args), is_ordered=True)


@models("builtins.dict")
def make_dict(vm: Machine, args: Args) -> Value:
    return vm.new_dict(entries_from(vm, args))


@models("collections.defaultdict", "collections.Counter")
def make_open_dict(vm: Machine, args: Args) -> Value:
    return vm.new_dict(Entries({}, UNKNOWN))


@models("builtins.isinstance")
def is_instance(vm: Machine, args: Args) -> Value:
    return from_truth(typechecks.is_instance(vm, args.at(0), args.at(1)))


@models("builtins.callable")
def is_callable(vm: Machine, args: Args) -> Value:
    return from_truth(typechecks.is_callable(vm, args.at(0)))


def _text(value: Value) -> str | None:
    return value.value if type(value) is Const and isinstance(value.value, str) else None


@models("builtins.hasattr")
def has_attribute(vm: Machine, args: Args) -> Value:
    name = _text(args.at(1))
    return from_truth(UNDECIDED if name is None else typechecks.has_attribute(vm, args.at(0), name))


@models("builtins.getattr")
def get_attribute(vm: Machine, args: Args) -> Value:
    owner, name, default = args.at(0), _text(args.at(1)), args.get(2)
    vm.frame.may_exit = True
    if name is None:
        if type(owner) in (Instance, Class, ModuleRef):
            vm.give_up(args.node, "dynamic code", "getattr")
        return UNKNOWN
    is_there = TRUE if default is None else typechecks.has_attribute(vm, owner, name)
    if is_there is TRUE:
        return attributes.get_attribute(vm, owner, name, args.node)
    return default if is_there is FALSE and default else UNKNOWN


@models("builtins.setattr")
def set_attribute(vm: Machine, args: Args) -> Value:
    owner, name = args.at(0), _text(args.at(1))
    if name is None:
        attributes.get_attribute(vm, owner, "__dict__", args.node)
    else:
        attributes.set_attribute(vm, owner, name, args.at(2), args.node)
    return NONE


@models("builtins.object.__setattr__")
def force_attribute(vm: Machine, args: Args) -> Value:
    owner, name = args.at(0), _text(args.at(1))
    if type(owner) is not Instance or name is None:
        return set_attribute(vm, args)
    attributes.store_attribute(vm, owner, name, args.at(2), args.node)
    return NONE


@models("builtins.object.__new__")
def new_object(vm: Machine, args: Args) -> Value:
    cls = args.at(0)
    return vm.instance(cls) if type(cls) is Class else UNKNOWN


@models("builtins.vars")
def variables(vm: Machine, args: Args) -> Value:
    owner, statement = args.at(0), vm.frame.statement
    calls = (part for part in ast.walk(statement or args.node) if isinstance(part, ast.Call))
    is_passed_on = any(args.node in (*call.args, *(k.value for k in call.keywords)) for call in calls)
    if type(owner) is Instance and is_passed_on:
        # It is only read, as in `Config(**vars(options))`.
        known = named_entries(
            ((n, v) for n, v in owner.cells.items() if n[0] != "."), UNKNOWN if owner.assumed else None
        )
        return vm.new_dict(known)
    return attributes.get_attribute(vm, args.at(0), "__dict__", args.node)


@models("builtins.type")
def type_of(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    if len(args.positional) != 1:
        return UNKNOWN
    if type(value) is Instance:
        return value.cls
    kind = (
        kind_of(value)
        if type(value) is Const
        else "dict"
        if type(value) is Dict
        else getattr(value, "kind", "")
        if type(value) is Seq
        else ""
    )
    is_builtin = (
        kind in ("int", "float", "bool", "str", "dict", "list", "tuple") and type(value) is not Static
    )
    return vm.library.lookup(f"builtins.{kind}") if is_builtin else UNKNOWN


@models("builtins.super")
def make_super(vm: Machine, args: Args) -> Value:
    function = vm.frame.function
    if len(args.positional) == 2 and type(after := args.positional[0]) is Class:
        return Super(after, args.positional[1])
    if args.positional or function is None or function.owner is None or not function.declared.parameters:
        return UNKNOWN
    return Super(
        function.owner, names.load(vm, function.declared.parameters[0].name, args.node, vm.frame.scope)
    )


def _zipped(vm: Machine, contents: list[tuple[Value, ...] | Many]) -> Seq:
    finite = [content for content in contents if not isinstance(content, Many)]
    if not finite:
        many = [content for content in contents if isinstance(content, Many)]
        return vm.many(
            "iterator", vm.new_tuple(*(part.element for part in many)), all(part.varies for part in many)
        )
    rows = range(min(map(len, finite)))
    return vm.sequence(
        "iterator",
        (
            vm.new_tuple(*(c.element.another() if isinstance(c, Many) else c[row] for c in contents))
            for row in rows
        ),
    )


@models("builtins.zip")
def zip_all(vm: Machine, args: Args) -> Value:
    if args.star is not None or not args.positional:
        return vm.many("iterator", UNKNOWN)
    return _zipped(vm, [content_of(vm, value, args.node) for value in args.positional])


@models("builtins.enumerate")
def enumerate_all(vm: Machine, args: Args) -> Value:
    content, start = content_of(vm, args.at(0, "iterable"), args.node), args.get(1, "start") or Const(0)
    if isinstance(content, Many) or type(start) is not Const or type(start.value) is not int:
        return _zipped(vm, [Many(COUNTER, True), content])
    return _zipped(vm, [tuple(Const(start.value + index) for index in range(len(content))), content])


@models("builtins.reversed")
def reverse(vm: Machine, args: Args) -> Value:
    content = content_of(vm, args.at(0), args.node)
    return Seq(vm.heap.clock, "iterator", content if isinstance(content, Many) else content[::-1])


@models("builtins.map")
def map_all(vm: Machine, args: Args) -> Value:
    vm.frame.may_exit = True
    if args.star is not None or len(args.positional) < 2:
        return UNKNOWN
    rows = _zipped(vm, [content_of(vm, value, args.node) for value in args.positional[1:]])
    results = [
        args.at(0).call(vm, Args(args.node, list(members_of(vm, row, args.node)))) for row in rows.members()
    ]
    return vm.sequence("iterator", results) if rows.items is not None else vm.many("iterator", results[0])


@models("builtins.next")
def next_of(vm: Machine, args: Args) -> Value:
    source = args.at(0)
    if type(source) is Instance and source.cls.node is None and (method := source.method("__next__")):
        # A model's iterator, which never ends.
        return method.call(vm, Args(args.node, []))
    if type(source) is not Seq:
        return UNKNOWN
    return vm.any_of([*source.members(), *args.positional[1:]]).another()


def _ordered(vm: Machine, args: Args, content: tuple[Value, ...] | Many) -> tuple[Value, ...]:
    """Compare the members as sorting does, and return them."""
    members = (content.element,) if isinstance(content, Many) else content
    key = args.get(None, "key") or NONE
    keys = members if key is NONE else [key.call(vm, Args(args.node, [member])) for member in members[:4]]
    if isinstance(content, Many) and keys and content.varies:
        keys = [keys[0], keys[0]]
    array = next((key for key in keys if key.is_array or type(key) is Union), None)
    if array is not None and len(keys) > 1:
        other = keys[1] if array is keys[0] else keys[0]
        operators.binary(vm, _LESS, array, other, args.node).truth(vm, args.node)
        return (UNKNOWN,)
    return members


def _extreme(name: str, vm: Machine, args: Args) -> Value:
    if args.star is not None:
        return UNKNOWN
    content = tuple(args.positional) if len(args.positional) > 1 else content_of(vm, args.at(0), args.node)
    members = _ordered(vm, args, content)
    numbers = constants(vm.new_tuple(*members))
    if numbers and not args.keywords and all(type(number) in (int, float) for number in numbers):
        return Const(max(numbers) if name == "max" else min(numbers))
    is_sized = all(kind_of(member) in ("int", "float") and not is_doubtful(member) for member in members)
    return vm.joiner(not is_sized).all(members)


HANDLERS["builtins.max"] = partial(_extreme, "max")
HANDLERS["builtins.min"] = partial(_extreme, "min")


@models("builtins.sorted")
def sort(vm: Machine, args: Args) -> Value:
    source = args.at(0)
    content = content_of(vm, source, args.node)
    members = _ordered(vm, args, content)
    given = constants(vm.new_tuple(*members))
    if given is not None and not args.keywords and {type(item) for item in given} in ({int}, {str}):
        return vm.sequence("list", map(Const, sorted(given)))
    return vm.many("list", vm.any_of(members))


def _quantify(name: str, vm: Machine, args: Args) -> Value:
    stop = TRUE if name == "any" else FALSE
    content = content_of(vm, args.at(0), args.node)
    result = FALSE if name == "any" else TRUE
    alternative = vm.alternative
    for member in (content.element,) if isinstance(content, Many) else content:
        truth = member.truth(vm, args.node)
        if truth is stop and not isinstance(content, Many):
            result = stop
            break
        if truth is UNDECIDED or (isinstance(content, Many) and truth is not BOTH_WAYS and truth is not stop):
            result = UNDECIDED
            vm.stop_proving()
        elif truth is stop:
            result = stop
        elif truth is BOTH_WAYS and result is not UNDECIDED:
            result = BOTH_WAYS
    vm.alternative = alternative
    return from_truth(result)


HANDLERS["builtins.any"] = partial(_quantify, "any")
HANDLERS["builtins.all"] = partial(_quantify, "all")


def fold(vm: Machine, operator: ast.AST, start: Value, iterable: Value, node: ast.AST) -> Value:
    content = content_of(vm, iterable, node)
    for member in (content.element,) if isinstance(content, Many) else content:
        start = operators.binary(vm, operator, start, member, node)
    if isinstance(content, Many) and not start.is_array:
        return static(kind_of(start), not content.varies or is_doubtful(start)) if kind_of(start) else UNKNOWN
    return SIZE if start is COUNTER else start


@models("builtins.sum")
def total(vm: Machine, args: Args) -> Value:
    return fold(vm, _ADD, args.get(1, "start") or Const(0), args.at(0), args.node)


@models("builtins.abs")
def absolute(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    if type(value) is Const and type(value.value) in (int, float):
        return Const(abs(value.value))
    return UNKNOWN if type(value) is Const else operators.unary(vm, ast.UAdd(), value, args.node)


@models("builtins.round")
def rounded(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    if value.is_array:
        return value.rounded(vm, args.node)
    return (
        static("int" if len(args.positional) == 1 else "", is_doubtful(value)) if kind_of(value) else UNKNOWN
    )


@models("builtins.pow")
def power(vm: Machine, args: Args) -> Value:
    return (
        operators.binary(vm, _POWER, args.at(0), args.at(1), args.node)
        if len(args.positional) == 2
        else UNKNOWN
    )


@models("builtins.divmod")
def divide(vm: Machine, args: Args) -> Value:
    return vm.new_tuple(
        *(operators.binary(vm, op, args.at(0), args.at(1), args.node) for op in (_FLOOR, ast.Mod()))
    )


@models("builtins.hash")
def hashed(vm: Machine, args: Args) -> Value:
    args.at(0).convert(vm, "hash", args.node_of(0))
    vm.library.hashed(vm, args.at(0), args.node)
    return static("int")


@models(*under("builtins", "bin hex oct chr"), "operator.index")
def from_index(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    value.convert(vm, "index", args.node_of(0))
    return UNKNOWN


@models(*under("builtins", "str repr"))
def text(vm: Machine, args: Args) -> Value:
    return SOME_STR


@models("builtins.print")
def show(vm: Machine, args: Args) -> Value:
    for position, value in enumerate(args.positional):
        if value.is_one_array:
            value.convert(vm, "print", args.node_of(position))
    return NONE


@models("builtins.id", "builtins.issubclass", "builtins.dir")
def looks_only(vm: Machine, args: Args) -> Value:
    return UNKNOWN


def _run_text(name: str, vm: Machine, args: Args) -> Value:
    vm.give_up(args.node, "dynamic code", name)
    return vm.forget_contents(args)


HANDLERS.update({f"builtins.{name}": partial(_run_text, name) for name in ("eval", "exec")})
