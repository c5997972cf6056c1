"""The transforms that are active, and the places where values became traced."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from jaxstatic_lint.engine.arguments import Slot
from jaxstatic_lint.engine.heap import Mutable
from jaxstatic_lint.engine.objects import Function
from jaxstatic_lint.engine.paths import Side, Site

if TYPE_CHECKING:
    import ast

    from jaxstatic_lint.models.transformed import Transformed


@dataclass(eq=False, slots=True)
class Trace:
    """One run of a transform's function. `name` is the transform's full name and `site` the call.

    `stages`: operations on constants give tracers too. `reused`: what is traced once runs many times.
    """

    name: str
    site: Site
    born: int
    stages: bool
    reused: bool = False
    loops: bool = False
    differentiates: bool = False
    reverses: bool = False
    transformed: Transformed | None = None
    function: Function | None = None
    live: bool = True
    #: What decides, argument by argument, whether two calls share a compiled function. None if unknown.
    cache_key: list[object] = field(default_factory=list)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


Passed = Literal["static", "array", "unknown"]


@dataclass(eq=False, slots=True)
class Root:
    """Where a value became traced.

    | kind | `site` | `name` |
    |---|---|---|
    | argument | the parameter, or else the transform's call | the parameter |
    | staged | a call or operator that JAX staged | the function, or "" for an operator |
    | static | a tracer's argument to a static parameter | the parameter |

    `outer` says why the value was traced before, if it was. `is_member`: it is only a part of the argument.
    `is_fragile`: the analysis passed a default explicitly, as no caller has yet.
    """

    kind: Literal["argument", "staged", "static"]
    trace: Trace
    site: Site
    name: str
    slot: Slot | None = None
    outer: tuple[Root, ...] = ()
    passed: Passed = "unknown"
    is_member: bool = False
    is_fragile: bool = False
    is_outer_direct: bool = False


class Context:
    """Immutable. `staging` is the innermost trace that stages; `kernel` that of a `pallas_call`."""

    __slots__ = ("is_disabled", "kernel", "memo_key", "staging", "traces", "watches_reads")

    def __init__(
        self,
        traces: tuple[Trace, ...] = (),
        staging: Trace | None = None,
        kernel: Trace | None = None,
        is_disabled: bool = False,
    ) -> None:
        self.traces = traces
        self.staging = staging
        self.kernel = kernel
        self.is_disabled = is_disabled
        self.watches_reads = bool(traces) and traces[0].reused and not traces[0].loops
        is_repeated = any(trace.loops for trace in traces)
        self.memo_key = None if kernel else (staging is None, bool(traces), is_disabled, is_repeated)

    def entering(self, trace: Trace) -> Context:
        staging = trace if trace.stages else self.staging
        kernel = trace if trace.short_name == "pallas_call" else self.kernel
        return Context((*self.traces, trace), staging, kernel, self.is_disabled)


EAGER = Context()


@dataclass(eq=False)
class Wrapping:
    """A transform applied to a function. If nothing is seen to call the result, it is an entry point."""

    transformed: Transformed
    side: Side | None


@dataclass(eq=False)
class Notes:
    """What the models remember. `path` holds what is true only on the present path, under keys of their own.

    `count` grows with everything that a repeated call would have to note again.
    """

    path: Mutable
    count: int = 0
    wrappings: list[Wrapping] = field(default_factory=list)
    called: set[Transformed] = field(default_factory=set)
    given_arrays: set[tuple[ast.AST, str]] = field(default_factory=set)
