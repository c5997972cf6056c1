"""Haiku and NumPyro have control flow of their own, for code that uses their hidden state."""

from __future__ import annotations

import ast

from jaxstatic_lint.engine import Site
from jaxstatic_lint.rules.advice.remedy import Remedy, names_at

_FORMS = {
    "haiku": {name: f"`hk.{name}`" for name in ("cond", "switch", "fori_loop", "while_loop")},
    "numpyro": {
        "cond": "`numpyro.contrib.control_flow.cond`",
        **dict.fromkeys(
            ("fori_loop", "while_loop"), "`numpyro.contrib.control_flow.scan` with a fixed length"
        ),
    },
}
_SITES = ("numpyro.sample", "numpyro.param", "numpyro.deterministic", "numpyro.factor")


def with_own_control_flow(remedy: Remedy, site: Site) -> Remedy:
    """`lax`'s forms would leak that state, so no fix writes them."""
    advice = remedy.help
    for name, own in _FORMS.get(_library_in(site), {}).items():
        advice = advice.replace(f"`lax.{name}`", own)
    return remedy if advice == remedy.help else Remedy(advice, [])


def _library_in(site: Site) -> str:
    """The library whose state the statement at fault uses."""
    names, owner = names_at(site), site.function.owner if site.function else None
    is_in_module = owner is not None and owner.family == "haiku"
    for call in (part for part in ast.walk(site.statement) if isinstance(part, ast.Call)):
        called = names.called(call)
        if called in _SITES:
            return "numpyro"
        # A module keeps its submodules in its attributes.
        is_member = is_in_module and not called and isinstance(call.func, ast.Attribute)
        if called.startswith("haiku.") or is_member:
            return "haiku"
    return ""
