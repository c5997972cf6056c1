"""The version of JAX that a project's lock file or requirements ask for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from jaxstatic_lint.project.text import decode, read_if_present

#: Major, minor and patch.
Version = tuple[int, int, int]

_VERSION = re.compile(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?")
# Tools write lock files in a fixed layout. Parsing all of one would take longer than a whole warm run.
_TOML_ENTRY = r'\nname = "jax"\nversion = "([^"\n]+)"'
_LOCKS = {
    **dict.fromkeys(("uv.lock", "pylock.toml", "poetry.lock", "pdm.lock"), _TOML_ENTRY),
    "pixi.lock": r"/jax-(\d[\w.]*)-",
    "Pipfile.lock": r'"jax": \{[^{}]*"version": "==([^"\n]+)"',
}
_MANIFESTS = (
    "requirements*.txt",
    "constraints*.txt",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "environment.y*ml",
)
_COMMENT = r"(?m)(?:^|\s)#.*"
# As pip, conda or Poetry write it: `jax[cuda]==0.4.30`, `jax=0.4.30`, `jax = "0.4.30"`.
_REQUIREMENT = (
    r"(?i)(?<![\w./-])jax(?:\[[^\]\n]*\])?[ (]*"
    r"""(?:= *(?:\{[^}\n]*?version *= *)?["']|(?=[<>=!~]))([-<>=!~^\w.*+, ]*)"""
)


class Pin(NamedTuple):
    """With no `version`, the project only holds JAX back: ours may be newer than any that it allows."""

    version: Version | None


def parse_version(text: str) -> Version | None:
    """The release numbers at the start of `text`, as in `0.4.30.dev1`."""
    match = _VERSION.match(text)
    return match and (int(match[1]), int(match[2]), int(match[3] or 0))


def jax_pin_in(folder: str) -> Pin | None:
    """Lock files come first. Of several versions in one, each for some Pythons, the newest counts."""
    try:
        names = sorted(os.listdir(folder), key=lambda name: (len(name), name))
    except OSError:
        return None

    def read(name: str) -> str:
        return decode(read_if_present(os.path.join(folder, name)) or b"", "replace")

    for name in (name for name in _LOCKS if name in names):
        if locked := list(filter(None, map(parse_version, re.findall(_LOCKS[name], read(name))))):
            return Pin(max(locked))
    names = [name for name in names if name.endswith((".txt", ".toml", ".cfg", "setup.py", ".yml", ".yaml"))]
    manifests = (name for pattern in _MANIFESTS for name in names if fnmatchcase(name, pattern))
    pins = [pin for name in manifests for pin in _pins(read(name))]
    return next((pin for pin in pins if pin.version), pins[0] if pins else None)


def _pins(manifest: str) -> Iterator[Pin]:
    if "jax" not in manifest.lower():
        return
    for specifier in re.findall(_REQUIREMENT, re.sub(_COMMENT, "", manifest)):
        for clause in specifier.replace(" ", "").split(","):
            number = clause.lstrip("<>=!~^")
            operator = clause.removesuffix(number)
            if operator in ("", "=", "==", "===", "<=", "<", "~=", "~", "^") and (
                version := parse_version(number)
            ):
                yield Pin(version if operator in ("", "=", "==", "===", "<=") and "*" not in number else None)
