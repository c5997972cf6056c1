"""Builds repairs by quoting the code that they point at, so that fixes are tested apart from the rules."""

import ast

from jaxstatic_lint.findings import Finding, Repair
from jaxstatic_lint.fixes import apply_fixes, plan_fix
from jaxstatic_lint.syntax.source import parse_source


def repair(kind, target, **fields):
    """`target` and `related` are how the code starts; the shortest such node is meant."""
    return kind, target, fields


def span_of(source, start, kind=ast.expr):
    nodes = [n for n in ast.walk(source.tree) if isinstance(n, kind) and source.segment(n).startswith(start)]
    return source.span(min(nodes, key=lambda node: len(source.segment(node))))


def plan(content, *repairs, path="/program.py"):
    source = parse_source(path, content)
    built = []
    for kind, target, fields in repairs:
        related = {"related": span_of(source, fields["related"])} if "related" in fields else {}
        span = span_of(source, target, ast.stmt if kind == "use-at-set" else ast.expr)
        built.append(Repair(kind, span, **fields | related))
    finding = Finding("JXS201", "", "error", "", "", built[0].target, repairs=tuple(built))
    return plan_fix(finding, lambda _: source)


def fixed_bytes(content, *repairs, path="/program.py"):
    result = apply_fixes([plan(content, *repairs, path=path)], lambda _: content)
    assert result.problems == ()
    return result.changes[0].after


def fixed(text, *repairs):
    """The new text, or None if no fix is offered."""
    return plan(text, *repairs) and fixed_bytes(text.encode(), *repairs).decode()


def run(text):
    namespace = {"__name__": "program"}
    exec(text, namespace)
    return namespace
