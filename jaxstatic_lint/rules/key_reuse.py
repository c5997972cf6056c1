"""JXS603: one PRNG key feeds two draws."""

from __future__ import annotations

from jaxstatic_lint.engine.paths import Site
from jaxstatic_lint.models.events import KeyReused
from jaxstatic_lint.rules.drafts import Draft, Surroundings, rule
from jaxstatic_lint.rules.wording import is_test, shown, written


def _parting(first: Site, second: Site) -> tuple[Site, Site] | None:
    """The outermost places at which the ways to the two draws differ."""
    pairs = zip(reversed(list(first.chain())), reversed(list(second.chain())), strict=False)
    return next(((one, other) for one, other in pairs if one.node is not other.node), None)


@rule("JXS603", KeyReused)
def check(event: KeyReused, surroundings: Surroundings) -> Draft | None:
    site, key = event.site, written(event.site)
    parting = _parting(event.first, site)
    if is_test(site) or event.entry.fragile:
        return None
    if parting is not None and event.first.node is site.node and parting[0].function is None:
        # A script that runs one function twice with one key is comparing the results.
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
