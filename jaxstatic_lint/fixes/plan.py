"""Turns a finding's repairs into one fix."""

from __future__ import annotations

from collections.abc import Callable

from jaxstatic_lint.findings import Finding, Fix, Repair
from jaxstatic_lint.syntax.source import Source, UnreadableError
from jaxstatic_lint.syntax.stack import with_deep_stack


def plan_fix(finding: Finding, load: Callable[[str], Source]) -> Fix | None:
    """The fix for all of `finding.repairs`, or None if there are none or one of them cannot be made."""
    if not finding.repairs:
        return None
    try:
        sources = {path: load(path) for path in dict.fromkeys(r.target.filename for r in finding.repairs)}
    except (OSError, UnreadableError):
        return None
    return with_deep_stack(_plan, tuple(dict.fromkeys(finding.repairs)), sources)


def _plan(repairs: tuple[Repair, ...], sources: dict[str, Source]) -> Fix | None:
    from jaxstatic_lint.fixes import containers, markings, operands, untrace
    from jaxstatic_lint.fixes.draft import Draft, NoFixError

    rewrites = {
        "mark-static": markings.mark_static,
        "unmark-static": markings.unmark_static,
        "rename-static": markings.rename_static,
        "list-to-tuple": containers.list_to_tuple,
        "use-at-set": containers.use_at_set,
        "untrace-call": untrace.untrace_call,
        "bind-operand": operands.bind_operand,
    }
    drafts = {path: Draft(source) for path, source in sources.items()}
    try:
        messages = [
            rewrites[repair.kind](drafts[repair.target.filename], repair)
            for repair in sorted(repairs, key=_inner_first)
        ]
    except NoFixError:
        return None
    edits = tuple(edit for draft in drafts.values() for edit in draft.edits())
    if not edits:
        return None
    is_safe = all(repair.safe for repair in repairs)
    return Fix("safe" if is_safe else "unsafe", "; ".join(dict.fromkeys(messages)), edits)


def _inner_first(repair: Repair) -> tuple[int, ...]:
    """Each rewrite takes in those of its parts. Binding an operand moves code, so it comes after them."""
    start, end = repair.target.start, repair.target.end
    return repair.kind == "bind-operand", end.row, end.column, -start.row, -start.column
