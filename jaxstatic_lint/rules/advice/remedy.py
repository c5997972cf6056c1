"""A cure in words, with the repairs that carry it out."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from jaxstatic_lint.engine import Site
from jaxstatic_lint.findings import Repair, RepairKind
from jaxstatic_lint.syntax.names import Names, names_in


class Remedy(NamedTuple):
    help: str
    repairs: list[Repair]

    def otherwise(self, second: Remedy) -> Remedy:
        """Either cure. The fix is the first that can be made."""
        fallbacks = [replace(repair, fallback=True) for repair in second.repairs]
        return Remedy(f"{self.help}; or {second.help}", [*self.repairs, *fallbacks])


def repair_at(kind: RepairKind, site: Site, node: ast.AST, name: str = "") -> list[Repair]:
    return [Repair(kind, site.source.span(node), name)]


def names_at(site: Site) -> Names:
    return names_in(site.source.tree)
