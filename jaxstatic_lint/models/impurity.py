"""Host randomness and the clock, which run only while a function is traced."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine.arguments import Args
from jaxstatic_lint.engine.library import models, under
from jaxstatic_lint.engine.machine import Machine
from jaxstatic_lint.engine.objects import Native
from jaxstatic_lint.engine.values import NONE, UNKNOWN, Value
from jaxstatic_lint.models import events
from jaxstatic_lint.models.handles import is_absent
from jaxstatic_lint.models.numpy_calls import drawn
from jaxstatic_lint.models.tracing import Trace

_NUMPY_DRAWS = (
    "rand randn randint random random_sample normal uniform standard_normal choice permutation binomial "
    "poisson exponential beta gamma dirichlet multinomial multivariate_normal laplace lognormal gumbel "
    "integers shuffle"
)
_PYTHON_DRAWS = (
    "random randint randrange uniform gauss normalvariate choice choices sample getrandbits expovariate"
)
DRAWS = frozenset([*under("numpy.random", _NUMPY_DRAWS), *under("random", _PYTHON_DRAWS)])
CLOCKS = frozenset(
    [
        *under("time", "time time_ns perf_counter perf_counter_ns monotonic monotonic_ns"),
        "datetime.datetime.now",
    ]
)


def _reused_trace(vm: Machine) -> Trace | None:
    if vm.context.staging is None:
        return None
    return next((trace for trace in reversed(vm.context.traces) if trace.reused), None)


def note_draw(vm: Machine, name: str, args: Args) -> None:
    vm.notes.count += 1
    trace = _reused_trace(vm)
    seeded: int | None = vm.notes.path.cells.get(("seeded", name.rpartition(".")[0]))
    if trace is not None and (seeded is None or vm.heap.is_older(seeded, trace.born)):
        vm.emit(events.Frozen(vm.site(args.node), (), name, trace))


def note_clock(vm: Machine, name: str, args: Args) -> None:
    vm.notes.count += 1
    trace = _reused_trace(vm)
    if trace is not None and not _is_logging(vm):
        vm.emit(events.Frozen(vm.site(args.node), (), name, trace))


def _is_logging(vm: Machine) -> bool:
    """Timing or logging the tracing itself is a usual thing to want."""
    function = vm.frame.function
    if isinstance(vm.frame.statement, ast.Expr) or function is None:
        return True
    called = [
        getattr(n.func, "attr", None) or getattr(n.func, "id", "")
        for n in ast.walk(function.node)
        if isinstance(n, ast.Call)
    ]
    is_returned = isinstance(vm.frame.statement, ast.Return | ast.Lambda)
    return not is_returned and any(
        name in ("print", "info", "debug", "log", "warning", "append") for name in called
    )


def _seed(module: str, vm: Machine) -> Value:
    vm.heap.write(vm.notes.path, ("seeded", module), vm.heap.tick())
    return NONE


@models("numpy.random.seed")
def seed_numpy(vm: Machine, args: Args) -> Value:
    return _seed("numpy.random", vm)


@models("random.seed")
def seed_python(vm: Machine, args: Args) -> Value:
    return _seed("random", vm)


class _Generator(Value):
    """One that is seeded inside the trace is meant to give the same numbers each time."""

    __slots__ = ("born", "is_seeded")

    def __init__(self, born: int, is_seeded: bool) -> None:
        self.born = born
        self.is_seeded = is_seeded

    def attribute(self, vm: Machine, name: str, node: ast.AST) -> Value:
        def draw(vm: Machine, args: Args) -> Value:
            trace = _reused_trace(vm)
            vm.notes.count += 1
            if trace is not None and (not self.is_seeded or vm.heap.is_older(self.born, trace.born)):
                vm.emit(events.Frozen(vm.site(args.node), (), f"Generator.{name}", trace))
            return (
                UNKNOWN
                if name in _PYTHON_DRAWS.split() and "size" not in args.keywords
                else drawn(vm, name, args)
            )

        return Native(draw) if name in f"{_NUMPY_DRAWS} {_PYTHON_DRAWS}".split() else UNKNOWN


@models(*under("numpy.random", "default_rng RandomState"), "random.Random")
def generator(vm: Machine, args: Args) -> Value:
    return _Generator(vm.heap.clock, not is_absent(args.get(0, "seed")))
