"""Runs the engine and the rules on one file at a time."""

from __future__ import annotations

from dataclasses import dataclass

from jaxstatic_lint.findings import Fact, Finding


@dataclass(frozen=True)
class Options:
    """The settings that change what the analysis sees. `source_roots` are absolute."""

    source_roots: tuple[str, ...] = ()
    jit_wrappers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    """All rules' findings for one file, sorted, before `select`, `noqa` and baselines, without fixes.

    `dependencies` maps each path that the result rests on, the file itself included, to its
    `project.files.fingerprint`. `notes` say where a budget ran out. `facts` cover every file reached.
    """

    findings: tuple[Finding, ...]
    dependencies: dict[str, str]
    notes: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()


class Analyser:
    """Keeps parsed and evaluated modules between files. A report never depends on earlier ones."""

    def __init__(self, options: Options, *, record_facts: bool = False) -> None:
        self.options = options

    def set_content(self, path: str, content: bytes | str | None) -> None:
        """Read `path` from `content` (stdin, an unsaved buffer), or with None from disk again."""

    def refresh(self) -> None:
        """Forget whatever has changed on disk."""

    def analyse(self, path: str) -> Report:
        """`path` is absolute. A file that cannot be read or parsed gives a JXS901 finding."""
        raise NotImplementedError
