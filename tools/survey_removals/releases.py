"""The releases that are surveyed, and how each is installed and asked."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

PROBE = Path(__file__).with_name("probe.py")


class Generation(NamedTuple):
    """Releases that run on one Python with the same dependencies, which are installed once."""

    python: str
    requirements: str
    releases: str


GENERATIONS = (
    Generation(
        "3.9",
        "numpy<1.25 scipy<1.11 ml_dtypes==0.4.0 importlib_metadata",
        "0.4.13 0.4.20 0.4.23 0.4.26 0.4.30",
    ),
    Generation("3.12", "numpy<2.2 scipy<1.15 ml_dtypes<0.6", "0.4.35 0.4.38 0.5.0 0.6.0 0.7.0"),
    Generation("3.13", "numpy scipy ml_dtypes", "0.8.0 0.9.0 0.10.0 0.11.0 0.12.0 0.12.1 0.12.2"),
)
#: PyPI no longer has a jaxlib for these, and conda-forge does.
CONDA_JAXLIBS = {"0.2.18": "0.1.75", "0.2.27": "0.1.75"}
RELEASES = [*CONDA_JAXLIBS, *(release for each in GENERATIONS for release in each.releases.split())]


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def _pip(python: Path, *arguments: str | Path) -> None:
    _run("uv", "pip", "install", "--quiet", "--python", python, *arguments)


def install(release: str, folder: Path) -> Path:
    """Puts the release in `folder / release`, and returns the interpreter to run it with."""
    if release in CONDA_JAXLIBS:
        python = folder / f"jaxlib-{CONDA_JAXLIBS[release]}" / "bin" / "python"
        wanted = [f"jax=={release}"]
        if not python.exists():
            jaxlib = f"jaxlib={CONDA_JAXLIBS[release]}"
            packages = ("python=3.9", jaxlib, "numpy<1.24", "scipy<1.12")
            _run("micromamba", "create", "-qy", "-c", "conda-forge", "-p", python.parents[1], *packages)
            _pip(python, "etils[epath]", "opt_einsum", "typing_extensions")
    else:
        generation = next(each for each in GENERATIONS if release in each.releases.split())
        python = folder / f"python-{generation.python}" / "bin" / "python"
        wanted = [f"jax=={release}", f"jaxlib=={release}"]
        if not python.exists():
            _run(
                "uv", "venv", "-q", "--no-python-downloads", "--python", generation.python, python.parents[1]
            )
            _pip(python, "opt_einsum", "absl-py", *generation.requirements.split())
    if not (folder / release / "jax").exists():
        _pip(python, "--no-deps", "--target", folder / release, *wanted)
    return python


def ask(release: str, folder: Path, command: str, question: object = None) -> Any:
    """The probe's answer. It is kept in `folder`, so only a new release or a new question costs anything."""
    kept = folder / f"{release}-{command}.json"
    if kept.exists() and (before := json.loads(kept.read_text()))["question"] == question:
        return before["answer"]
    printed = subprocess.run(
        [install(release, folder), PROBE, command],
        env={**os.environ, "PYTHONPATH": str(folder / release), "JAX_PLATFORMS": "cpu"},
        input=json.dumps(question),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    answer = json.loads(printed.splitlines()[-1])
    kept.write_text(json.dumps({"question": question, "answer": answer}))
    return answer
