"""Regenerate the API table from the installed JAX, and print what changed."""

from __future__ import annotations

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import jax

from tools.survey_jax.table import TABLE, Table, differences, load, measure, render
from tools.survey_jax.targets import jax_targets, numpy_targets


def summary(table: Table) -> str:
    entries = table["functions"].values()
    counts = [len(entry["concrete"]) for entry in entries if "concrete" in entry]
    measured = sum(entry.get("measured", True) for entry in entries)
    return (
        f"{measured} of {len(entries)} JAX functions measured\n"
        f"{sum(counts)} parameters of {len(counts)} functions must be concrete\n"
        f"{len(table['numpy'])} NumPy and SciPy functions measured"
    )


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.survey_jax", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="survey only these, as in 'jax.lax.*'; keep the rest")
    parser.add_argument("--table", type=Path, default=TABLE)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if anything differs")
    options = parser.parse_args(argv)

    def wanted(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in options.patterns or ["*"])

    if not any(map(wanted, jax_targets() | numpy_targets())):
        parser.error(f"no function matches {' '.join(options.patterns)}")
    try:
        old = load(options.table) if options.table.exists() else {}
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.table}: {error}")

    table = measure(wanted, old)
    changes = list(differences(old, table))
    print(*changes, summary(table), sep="\n")
    if options.check:
        return int(bool(changes))
    options.table.write_text(render(table), encoding="utf-8")
    return 0


if __name__ == "__main__":
    # Filtering the traceback of each failed attempt only costs time.
    jax.config.update("jax_traceback_filtering", "off")
    sys.exit(main())
