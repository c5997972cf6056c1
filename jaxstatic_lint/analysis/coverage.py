"""The transform sites that one file's runs met, and where each of them lost track."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from jaxstatic_lint.engine import HANDLERS, AssumedCall, Function, Gap, Site
from jaxstatic_lint.findings import CoverageGap, Span, TransformSite
from jaxstatic_lint.libraries.jax.jit import Jit
from jaxstatic_lint.libraries.models import Models
from jaxstatic_lint.project.coverage import combined
from jaxstatic_lint.project.installed import Installed
from jaxstatic_lint.rules.installed import deepest_own, is_in_library
from jaxstatic_lint.rules.wording import quoted, shown, written
from jaxstatic_lint.syntax.source import SourceText
from jaxstatic_lint.tracing.context import Context, Machine
from jaxstatic_lint.tracing.provenance import Trace
from jaxstatic_lint.tracing.transformed import Transformed, apply_transform

#: They trace a function as they are called. Frameworks give their own versions the same names.
_CONTROL_FLOW = (
    *(".scan", ".associative_scan", ".while_loop", ".fori_loop", ".cond", ".switch", ".lax.map"),
    *(".jvp", ".vjp", ".linearize", ".eval_shape", ".odeint"),
)
_CALL_IT = "call it from a script in the project, so that its arguments are known"
_NEVER_REACHED = (
    "no run of the analysis reaches this line",
    "call the code that holds it from a script in the project, with settings that lead here",
)


@cache
def transform_named(name: str) -> str:
    """The usual name of the transform that a dotted name stands for, or "" if it is none."""
    models = Models(())
    first, *rest = name.split(".")
    value = models.lookup(first)
    for part in rest:
        value = models.lookup(f"{getattr(value, 'name', '')}.{part}")
    name = getattr(value, "name", "")
    handler = HANDLERS.get(name)
    is_wrapper = isinstance(handler, partial) and handler.func is apply_transform
    return name if is_wrapper or (handler is not None and name.endswith(_CONTROL_FLOW)) else ""


def with_unreached(source: SourceText, met: list[TransformSite]) -> list[TransformSite]:
    """One file's sites, with those that only its text shows. Raises `TextError`."""
    # LibCST takes too long to import for `check`.
    from jaxstatic_lint.syntax.transform_sites import written_sites

    by_place: dict[Span, list[TransformSite]] = {}
    for site in met:
        by_place.setdefault(site.span, []).append(site)
    sites = []
    for text in written_sites(source, transform_named):
        unreached = CoverageGap(text.span, *_NEVER_REACHED)
        found = by_place.pop(text.expression, None) or [
            TransformSite(text.span, text.transform, text.function, text.static, (unreached,))
        ]
        sites += [replace(site, span=text.span) for site in found]
    return [*sites, *(site for rest in by_place.values() for site in rest)]


def sites_met(machines: tuple[Machine, ...], installed: Installed | None) -> tuple[TransformSite, ...]:
    """Those of the machines' own file, and those of other files that the program's own run reached."""
    source = machines[0].root.source
    gaps: dict[Trace, dict[ast.AST, CoverageGap]] = {}
    described: dict[ast.AST, CoverageGap | None] = {}
    for vm in machines:
        for gap in vm.gaps:
            node = gap.site.node
            if isinstance(gap.context, Context) and gap.context.traces:
                if node not in described:
                    described[node] = _described(vm, gap, installed)
                if (worded := described[node]) is not None:
                    for trace in gap.context.traces:
                        gaps.setdefault(trace, {})[node] = worded

    def sites() -> Iterator[TransformSite]:
        traced = {_written_at(trace).node for vm in machines for trace, _ in vm.notes.traces}
        seen = set()
        for vm in machines:
            for trace, is_run in vm.notes.traces:
                site, found = _written_at(trace), tuple(gaps.get(trace, {}).values())
                key = (site.node, trace.function and trace.function.node, is_run, found)
                is_written = type(site.node) is not AssumedCall
                is_wanted = site.source is source or (is_run and not is_in_library(site, source))
                if is_wanted and is_written and key not in seen:
                    seen.add(key)
                    yield _site(site, trace.name, trace.transformed, trace.function, found, is_run)
            for transformed in vm.notes.applied:
                if transformed.applied.source is source and transformed.applied.node not in traced:
                    traced.add(transformed.applied.node)
                    yield _never_traced(transformed)

    return combined(sites())


def _written_at(trace: Trace) -> Site:
    return trace.site if trace.transformed is None else trace.transformed.applied


def _site(
    site: Site,
    transform: str,
    transformed: Transformed | None,
    function: Function | None,
    gaps: tuple[CoverageGap, ...],
    is_run: bool,
) -> TransformSite:
    static: list[str] = []
    if isinstance(transformed, Jit):
        marked, signature = transformed.marking.parameters(), transformed.marking.signature
        static = [p.name for p in signature.parameters if p.name in marked] if signature else []
        static += sorted({str(slot) for slot in marked} - set(static))
    # The branches of one `cond` are one site, as are a loop's test and body.
    is_branching = transformed is None and transform.endswith((".cond", ".switch", ".while_loop"))
    name = "" if function is None or is_branching else function.name
    return TransformSite(site.source.span(site.node), transform, name, tuple(static), gaps, is_run)


def _never_traced(transformed: Transformed) -> TransformSite:
    site, function = transformed.applied, transformed.source_function
    reason = "the function that it transforms is not known" if function is None else "no call of it was seen"
    gap = CoverageGap(site.source.span(site.node), reason, _CALL_IT)
    return _site(site, transformed.name, transformed, function, (gap,), False)


def _described(vm: Machine, gap: Gap, installed: Installed | None) -> CoverageGap | None:
    site, subject = gap.site, quoted(shown(gap.subject))
    words = {
        "budget": (
            f"the budget of steps ran out before {subject}",
            "call the inner parts from a small script, where each has a budget of its own",
        ),
        "depth": (
            f"calls are nested too deeply at {subject}",
            "check that function from a script of its own",
        ),
        "recursion": (
            f"{subject} recurses on a value that is not known",
            "nothing, unless deeper calls take other branches than the first few",
        ),
        "arguments": (f"the arguments do not fit the parameters of {subject}", "compare the call with them"),
        "dynamic code": (
            f"{subject} chooses code that only a run can tell",
            "name the function or attribute",
        ),
    }.get(gap.reason) or _unknown_callee(vm, gap, installed)
    own = deepest_own(site, vm.root.source) or site
    if words is None:
        return None
    reason = words[0] if own is site else f"inside the library, {words[0]}"
    return CoverageGap(own.source.span(own.node), reason, words[1])


def _unknown_callee(vm: Machine, gap: Gap, installed: Installed | None) -> tuple[str, str] | None:
    site, package = gap.site, gap.subject.partition(".")[0]
    if not package:
        callee = written(site, site.node.func) if isinstance(site.node, ast.Call) else "the function"
        return f"it is not known what {callee} is", f"annotate it with a class of the project, or {_CALL_IT}"
    name = quoted(gap.subject)
    is_discarded = isinstance(site.statement, ast.Expr) and site.statement.value is site.node
    if vm.library.is_modelled(package) or package in sys.stdlib_module_names:
        # Assertions and logging take tracers, and nothing that follows depends on them.
        return None if is_discarded else (f"{name} has no model", "nothing: its result counts as unknown")
    if installed is not None and installed.locate(package)[0] is not None:
        advice = "if it is like `jit`, list it in `jit-wrappers`; if it is Python, add it to `source-roots`"
        return f"{name} is installed, but is compiled or does not use JAX", advice
    advice = f"install `{package}`, name its environment with `--python`, or add its folder to `source-roots`"
    return f"{name} is not installed", advice
