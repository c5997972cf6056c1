"""Remove the corpus's static markings, and count those noticed by an error or by JXS105.

Not every marking is needed, so the ceiling is under 100%. Exits 1 with under 70% noticed.
"""

from __future__ import annotations

import ast
import re
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.downloads import corpus, release_parser
from benchmarks.linter import Finding, check, where

LEAST_NOTICED = 0.75


class Mutant(NamedTuple):
    filename: str
    function: ast.FunctionDef
    site: ast.Call

    @property
    def markings(self) -> list[ast.keyword]:
        return [k for k in self.site.keywords if k.arg in ("static_argnums", "static_argnames")]

    @property
    def parameters(self) -> set[str]:
        positional = [a.arg for a in self.function.args.posonlyargs + self.function.args.args]
        literals = [n.value for k in self.markings for n in ast.walk(k.value) if isinstance(n, ast.Constant)]
        numbered = {positional[v] for v in literals if isinstance(v, int) and v < len(positional)}
        return numbered | {value for value in literals if isinstance(value, str)}

    def is_blamed_by(self, finding: Finding) -> bool:
        """The finding passes through the function, and names a parameter that lost its marking."""
        steps = (finding, *finding["trace"])
        nodes = (self.function, self.site)
        rows = {row for node in nodes for row in range(node.lineno, (node.end_lineno or 0) + 1)}
        named = {name for step in steps for name in re.findall(r"`(\w+)", step["message"])}
        places = {f"{self.filename}:{row}" for row in rows}
        return bool(named & self.parameters) and any(where(step) in places for step in steps)


def _decorated_or_wrapped(tree: ast.Module) -> Iterator[tuple[ast.FunctionDef, ast.Call]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield from ((node, site) for site in node.decorator_list if isinstance(site, ast.Call))
    top_level = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    for node in tree.body:
        match node:
            case ast.Assign(value=ast.Call(args=[ast.Name(name), *_]) as site) if name in top_level:
                yield top_level[name], site


def find_mutants(package: Path) -> Iterator[Mutant]:
    """Functions that a jit decorator, or a jit call in their module, marks static in more than `self`."""
    for path in sorted(package.rglob("*.py")):
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = ast.parse(path.read_bytes())
        for function, site in _decorated_or_wrapped(tree):
            mutant = Mutant(path.relative_to(package).as_posix(), function, site)
            if "jit" in ast.unparse(site) and mutant.parameters - {"self"}:
                yield mutant


def independent_batches(mutants: list[Mutant]) -> list[list[Mutant]]:
    """Keep a caller apart from its callees, so that neither credits nor masks the other."""
    words = {mutant: set(re.findall(r"\w+", ast.unparse(mutant.function))) for mutant in mutants}

    def related(one: Mutant, other: Mutant) -> bool:
        first, second = one.function.name, other.function.name
        return first != second and (first in words[other] or second in words[one])

    batches: list[list[Mutant]] = []
    for mutant in mutants:
        batch = next((b for b in batches if not any(related(mutant, other) for other in b)), None)
        if batch is None:
            batches.append([mutant])
        else:
            batch.append(mutant)
    return batches


def blank_out(path: Path, keywords: list[Any]) -> None:
    """Replace each keyword and its comma with spaces, which keeps every position as it was."""
    source = bytearray(path.read_bytes())
    starts = [0, *(match.end() for match in re.finditer(rb"\n", source))]
    for keyword in keywords:
        start = starts[keyword.lineno - 1] + keyword.col_offset
        end = starts[keyword.end_lineno - 1] + keyword.end_col_offset
        if comma := re.match(rb"\s*,", source[end:]):
            end += comma.end()
        source[start:end] = re.sub(rb"[^\r\n]", b" ", source[start:end])
    path.write_bytes(source)


def outcomes(package: Path) -> Iterator[tuple[Mutant, str]]:
    batches = independent_batches(list(find_mutants(package)))
    if not batches:
        return
    with tempfile.TemporaryDirectory() as scratch:
        # With a cache, each batch costs only the files that it touches.
        copy, cache = Path(shutil.copytree(package, Path(scratch, package.name))), Path(scratch, "cache")
        before = {(where(finding), finding["code"]) for finding in check(copy, cache)}
        for batch in batches:
            for mutant in batch:
                blank_out(copy / mutant.filename, mutant.markings)
            new = [f for f in check(copy, cache) if (where(f), f["code"]) not in before]
            for mutant in batch:
                shutil.copyfile(package / mutant.filename, copy / mutant.filename)
                blaming = (f for f in new if mutant.is_blamed_by(f))
                seen = {"error" if f["severity"] == "error" else f["code"] for f in blaming}
                yield mutant, next((kind for kind in ("error", "JXS105") if kind in seen), "unnoticed")


def main() -> int:
    tally: Counter[str] = Counter()
    for package in corpus(release_parser(__doc__).parse_args().releases):
        for mutant, outcome in outcomes(package):
            tally[outcome] += 1
            if outcome == "unnoticed":
                place = f"{package.name}/{mutant.filename}:{mutant.function.lineno}"
                print(f"unnoticed  {place} {mutant.function.name}: {', '.join(sorted(mutant.parameters))}")
    noticed = tally["error"] + tally["JXS105"]
    print(
        f"noticed {noticed}/{tally.total()} removed static markings: "
        f"{tally['error']} by an error, {tally['JXS105']} by JXS105"
    )
    return int(noticed < LEAST_NOTICED * tally.total())


if __name__ == "__main__":
    sys.exit(main())
