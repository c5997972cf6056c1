"""JXS603: one PRNG key feeds two draws."""

from __future__ import annotations

import ast
import re

from jaxstatic_lint.engine import Site
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import is_test, shown, written
from jaxstatic_lint.syntax.outline import called_name
from jaxstatic_lint.tracing.events import KeyReused

_FIXED_KEY = re.compile(r"\b(?:eval|val|valid|test|fixed)_(?:key|rng)")


def _parting(first: Site, second: Site) -> tuple[Site, Site] | None:
    """The outermost places at which the ways to the two draws differ."""
    pairs = zip(reversed(list(first.chain())), reversed(list(second.chain())), strict=False)
    return next(((one, other) for one, other in pairs if one.node is not other.node), None)


def _is_timed(site: Site) -> bool:
    statement = site.statement
    return isinstance(statement, ast.Expr) and "block_until_ready" in site.source.segment(statement)


def _are_alternatives(one: Site, other: Site) -> bool:
    """Whether they are the two arms of one `where`."""
    calls = (node for node in ast.walk(one.statement) if isinstance(node, ast.Call) and len(node.args) == 3)
    return any(
        called_name(call) in ("where", "select")
        and one.node in ast.walk(call.args[1])
        and other.node in ast.walk(call.args[2])
        for call in calls
    )


def _is_deliberate(event: KeyReused, parting: tuple[Site, Site] | None) -> bool:
    sites = [*event.first.chain(), *event.site.chain()]
    calls = (site.source.segment(site.node) for site in sites if isinstance(site.node, ast.Call | ast.Name))
    if any(map(_is_timed, sites)) or any(_FIXED_KEY.search(call) for call in calls):
        return True
    if parting is None:
        return False
    # A script that runs one function twice is comparing the results, and a loss shares its gradient's key.
    is_compared = (
        parting[0].function is None
        or event.is_split_again
        or any("grad" in written(site) for site in parting)
    )
    return (event.first.node is event.site.node and is_compared) or _are_alternatives(*parting)


@rule("JXS603", KeyReused)
def check(event: KeyReused, surroundings: Surroundings) -> Draft | None:
    site, key = event.site, written(event.site)
    parting = _parting(event.first, site)
    if is_test(site) or event.entry.fragile:
        return None
    if _is_deliberate(event, parting):
        return None
    if event.loop is not None:
        message = f"every step of `{shown(event.loop.name)}` draws with the same key {key}"
        advice = "split the key in the body and carry the new one, or scan over `jax.random.split(key, n)`"
    elif parting is None:
        message = f"every iteration draws with the same key {key}"
        advice = "split the key on each iteration, or derive one with `jax.random.fold_in(key, i)`"
    else:
        message = f"key {key} has already been used for a draw"
        advice = "give each draw a key of its own, from `jax.random.split`"
    draft = Draft(site, message, "gives the same random bits again", advice, raising=[event.first, site])
    if parting is not None:
        draft.notes.append(("first drawn", event.first, f"with {written(event.first)}"))
    draft.cause = frozenset({("key", (parting or (site, site))[1].node)})
    return draft
