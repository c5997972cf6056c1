"""Models of the parts of the standard library that carry functions and values."""

from __future__ import annotations

import ast
import math
from functools import partial

from jaxstatic_lint.engine.interpret import operators
from jaxstatic_lint.engine.interpret.library import HANDLERS, models, under
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.interpret.subscripts import content_of, get_item
from jaxstatic_lint.engine.stdlib.builtin_functions import fold
from jaxstatic_lint.engine.values.arguments import Args, Signature
from jaxstatic_lint.engine.values.base import (
    NONE,
    UNKNOWN,
    Const,
    Static,
    Value,
    computed,
    is_doubtful,
    kind_of,
)
from jaxstatic_lint.engine.values.containers import NO_KEY, Dict, Entries, Many, Seq, key_of
from jaxstatic_lint.engine.values.heap import Mutable
from jaxstatic_lint.engine.values.objects import (
    BoundMethod,
    CallableValue,
    Class,
    Function,
    Instance,
    Native,
    Partial,
)
from jaxstatic_lint.engine.values.paths import ANY_EXCEPTION, Raised


@models("functools.partial")
def make_partial(vm: Machine, args: Args) -> Value:
    if not args.positional:
        return UNKNOWN
    result = Partial(args.positional[0], args.drop(1))
    result.site, result.born = vm.site(args.node), vm.heap.clock
    return result


@models("types.MethodType")
def make_method(vm: Machine, args: Args) -> Value:
    return BoundMethod(args.at(0), args.at(1))


@models("functools.update_wrapper")
def update_wrapper(vm: Machine, args: Args) -> Value:
    wrapper = args.at(0, "wrapper")
    if type(wrapper) is Function or type(wrapper) is Instance:
        vm.heap.write(wrapper, "__wrapped__", args.at(1, "wrapped"))
    # A wrapped `partial` shows a signature that it does not have.
    return Native(wrapper.call) if isinstance(wrapper, Partial) else wrapper


@models("functools.wraps")
def wraps(vm: Machine, args: Args) -> Value:
    return Native(lambda vm, target: update_wrapper(vm, Args(target.node, [target.at(0), args.at(0)])))


@models(
    *under("typing typing_extensions", "final override no_type_check runtime_checkable"),
    "abc.abstractmethod",
    "functools.total_ordering",
)
def unchanged(vm: Machine, args: Args) -> Value:
    return args.at(0)


def transparent_decorator(vm: Machine, args: Args) -> Value:
    """A decorator, with or without options, that changes nothing of interest."""
    target = args.get(0)
    return target if isinstance(target, CallableValue | Class) or target is UNKNOWN else Native(unchanged)


@models("typing.cast", "typing_extensions.cast")
def cast(vm: Machine, args: Args) -> Value:
    return args.at(1)


class Cached(Mutable, CallableValue):
    """Its cells are its results. What it builds is not built again on each iteration of a loop."""

    __slots__ = ("function",)

    def __init__(self, born: int, function: Value) -> None:
        self.born = born
        self.cells = {}
        self.function = function

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        for key in list(self.cells):
            # It may be `cache_clear`.
            vm.heap.write(self, key, None)
        return UNKNOWN

    def call(self, vm: Machine, args: Args) -> Value:
        key = tuple((slot, key_of(value)) for slot, value in args.slots())
        is_known = not args.is_open and all(part is not NO_KEY for _, part in key)
        if is_known and key in self.cells:
            recalled: Value = self.cells[key]
            return recalled
        result = self._run(vm, args)
        if is_known and result.is_array:
            vm.heap.write(self, key, result.stored(vm, self.born, args.node))
        return result

    def _run(self, vm: Machine, args: Args) -> Value:
        for slot, value in args.slots():
            value.convert(vm, "hash", args.node_of(slot))
        vm.frame.may_exit = True
        loops, vm.loops = vm.loops, ()
        try:
            return self.function.call(vm, args)
        finally:
            vm.loops = loops

    def signature(self, vm: Machine) -> Signature | None:
        return self.function.signature(vm)

    def bind(self, receiver: Value) -> Value:
        return BoundMethod(self, receiver)


@models("functools.lru_cache", "functools.cache")
def cache(vm: Machine, args: Args) -> Value:
    target = args.get(0)
    if isinstance(target, CallableValue):
        return Cached(vm.heap.clock, target)
    return Native(lambda vm, inner: Cached(vm.heap.clock, inner.at(0)))


class _Manager(Value):
    """A context manager written as a generator: it may catch anything, or change how the block runs."""

    __slots__ = ("args", "function")

    def __init__(self, function: Value, args: Args) -> None:
        self.function = function
        self.args = args

    def enter(self, vm: Machine) -> Value:
        function = self.function
        generator = vm.forgetting_writes(partial(function.call, vm, self.args))
        nodes = ast.walk(function.node) if type(function) is Function else ()
        if any(isinstance(node, ast.ExceptHandler | ast.With) for node in nodes):
            vm.catching = (*vm.catching, frozenset({ANY_EXCEPTION}))
        return generator.members()[0] if type(generator) is Seq and generator.items is None else UNKNOWN


class _ManagerFactory(Native):
    __slots__ = ()

    def bind(self, receiver: Value) -> Value:
        return BoundMethod(self, receiver)


@models("contextlib.contextmanager")
def context_manager(vm: Machine, args: Args) -> Value:
    return _ManagerFactory(lambda vm, inner: _Manager(args.at(0), inner))


@models("functools.reduce")
def reduce(vm: Machine, args: Args) -> Value:
    vm.frame.may_exit = True
    content = content_of(vm, args.at(1), args.node)
    members = [content.element] * 2 if isinstance(content, Many) else list(content)
    result, *rest = [*args.positional[2:], *members] or [UNKNOWN]
    for member in rest:
        result = args.at(0).call(vm, Args(args.node, [result, member]))
    return UNKNOWN if isinstance(content, Many) and not result.is_array else result


@models("copy.deepcopy")
def deep_copy(vm: Machine, args: Args) -> Value:
    def member(value: Value) -> Value:
        """Only what cannot change may be shared with the original."""
        # What stands for an array but keeps its identity is a box, which can change.
        is_immutable = value.is_array and value.another() is not value
        return value if is_immutable or isinstance(value, Const | Static | CallableValue) else UNKNOWN

    made = copy(vm, args)
    if type(made) is Instance:
        made.cells.update({name: member(value) for name, value in made.cells.items()})
    elif type(made) is Dict:
        known = {k: (key, member(value)) for k, (key, value) in made.entries.known.items()}
        return vm.new_dict(Entries(known, made.entries.rest and UNKNOWN))
    elif type(made) is Seq:
        return (
            vm.many(made.kind, UNKNOWN)
            if made.items is None
            else vm.sequence(made.kind, map(member, made.items))
        )
    return made if type(made) is Instance else member(made)


@models("copy.copy")
def copy(vm: Machine, args: Args) -> Value:
    value = args.at(0)
    if type(value) is Instance:
        return value.copy(vm)
    if type(value) is Seq:
        return Seq(vm.heap.clock, value.kind, value.content)
    return vm.new_dict(value.entries) if type(value) is Dict else value


@models("types.SimpleNamespace", "argparse.Namespace")
def namespace(vm: Machine, args: Args) -> Value:
    cls = Class(vm.heap.clock, "SimpleNamespace", None, vm.frame.scope)
    cls.cells["__hash__"] = NONE
    instance = vm.instance(cls)
    instance.cells.update(args.keywords)
    return instance


@models("sys.exit", "builtins.exit", "builtins.quit", "os._exit", "pytest.skip")
def leave(vm: Machine, args: Args) -> Value:
    raise Raised(("SystemExit",))


@models("operator.getitem")
def item(vm: Machine, args: Args) -> Value:
    return get_item(vm, args.at(0), args.at(1), args.node)


def _operator(operator: ast.AST, vm: Machine, args: Args) -> Value:
    if isinstance(operator, ast.unaryop):
        return operators.unary(vm, operator, args.at(0), args.node)
    return operators.binary(vm, operator, args.at(0), args.at(1), args.node)


for _name, _node in operators.OPERATORS_BY_NAME.items():
    HANDLERS[f"operator.{_name}{'_' * (_name in ('and', 'or'))}"] = partial(_operator, _node)

_TAKES_INTEGERS = ("comb", "factorial", "gcd", "isqrt", "lcm", "perm")
_GIVES_INTEGER = (*_TAKES_INTEGERS, "ceil", "floor", "trunc")


def _math(name: str, vm: Machine, args: Args) -> Value:
    for value in args.positional:
        value.convert(vm, "index" if name in _TAKES_INTEGERS else f"math.{name}", args.node)
    kind = "int" if name in _GIVES_INTEGER else "bool" if name.startswith("is") else "float"
    is_constant = all(type(value) is Const for value in args.positional)
    if (
        name in ("ceil", "floor")
        and type(first := args.at(0)) is Const
        and kind_of(first) in ("int", "float")
    ):
        return Const(getattr(math, name)(first.value)) if abs(first.value) < 1e18 else UNKNOWN
    if name in ("sqrt", "log2") and type(first := args.at(0)) is Const and kind_of(first) == "int":
        return Const(getattr(math, name)(first.value)) if 0 < first.value < 1e18 else UNKNOWN
    return (
        UNKNOWN
        if name in ("modf", "frexp")
        else computed(kind, is_constant or any(map(is_doubtful, args.positional)))
    )


for _name in dir(math):
    if (
        callable(getattr(math, _name))
        and _name[0] != "_"
        and _name not in ("fsum", "dist", "sumprod", "trunc")
    ):
        HANDLERS[f"math.{_name}"] = partial(_math, _name)


@models("math.prod")
def product(vm: Machine, args: Args) -> Value:
    return fold(vm, ast.Mult(), args.get(None, "start") or Const(1), args.at(0), args.node)


@models("tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm")
def progress(vm: Machine, args: Args) -> Value:
    return args.at(0, "iterable")


@models("tqdm.trange", "tqdm.auto.trange", "tqdm.notebook.trange")
def progress_range(vm: Machine, args: Args) -> Value:
    return HANDLERS["builtins.range"](vm, args)
