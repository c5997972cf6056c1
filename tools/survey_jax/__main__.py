"""Regenerate the API table: `python -m tools.survey_jax [PATTERN...]`."""

from __future__ import annotations

import argparse
import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy

from tools.survey_jax.survey import survey_jax_function, survey_numpy_function
from tools.survey_jax.targets import jax_targets, numpy_targets

TABLE = Path(__file__).parents[2] / "jaxstatic_lint" / "models" / "data" / "jax_api.json"
NUMPY_SECTIONS = ("numpy", "numpy_raises", "numpy_concrete")


def render(table: dict[str, Any]) -> str:
    """One function a line, so that a change in JAX makes a readable diff."""

    def section(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        lines = (f'"{name}":{json.dumps(value[name], separators=(",", ":"))}' for name in sorted(value))
        return "{\n" + ",\n".join(lines) + "\n}"

    return "{\n" + ",\n".join(f'"{key}":{section(value)}' for key, value in table.items()) + "\n}\n"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.survey_jax", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="survey only these, such as 'jax.lax.*', and keep the rest")
    parser.add_argument("--output", type=Path, default=TABLE)
    options = parser.parse_args(argv)

    def wanted(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in options.patterns or ["*"])

    functions = [target for name, target in jax_targets().items() if wanted(name)]
    host_functions = [target for name, target in numpy_targets().items() if wanted(name)]
    if not functions and not host_functions:
        parser.error(f"no function matches {' '.join(options.patterns)}")

    old = json.loads(options.output.read_text(encoding="utf-8")) if options.output.exists() else {}
    table: dict[str, Any] = {"jax": jax.__version__, "numpy_version": np.__version__, "scipy": scipy.__version__}
    for key in ("functions", *NUMPY_SECTIONS):
        table[key] = {name: entry for name, entry in old.get(key, {}).items() if not wanted(name)}
    jax.config.update("jax_traceback_filtering", "off")
    for target in functions:
        table["functions"][target.name] = survey_jax_function(target)
    for target in host_functions:
        for key, entry in survey_numpy_function(target).items():
            table[key][target.name] = entry
    options.output.write_text(render(table), encoding="utf-8")

    entries = table["functions"].values()
    counts = [len(entry["concrete"]) for entry in entries if "concrete" in entry]
    measured = sum(entry.get("measured", True) for entry in entries)
    print(f"{measured} of {len(entries)} JAX functions measured")
    print(f"{sum(counts)} parameters of {len(counts)} functions must be concrete")
    print(f"{len(table['numpy'])} NumPy and SciPy functions measured")


if __name__ == "__main__":
    main()
