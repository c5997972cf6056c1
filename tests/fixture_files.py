"""Lists the programs under `fixtures/` and the findings that their `# expect: CODE` marks call for."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

FIXTURES_ROOT = Path(__file__).resolve().parent.parent / "fixtures"

_MARK = re.compile(r"# expect: (JXS\d{3})$")


class Mark(NamedTuple):
    """A finding that must be reported. `filename` is absolute and `row` counts from 1."""

    filename: str
    row: int
    code: str


@dataclass(frozen=True)
class Fixture:
    """One program: a file, or a folder with `main.py`, at `fixtures/CODE/KIND_NAME`."""

    path: Path

    @property
    def code(self):
        return self.path.parent.name

    @property
    def kind(self):
        """`faulty`, `fixed` or `lookalike`."""
        return self.path.stem.partition("_")[0]

    @property
    def name(self):
        """A faulty program and its fixed twin share this."""
        return self.path.stem.partition("_")[2]

    @property
    def id(self):
        return f"{self.code}/{self.path.stem}"

    @property
    def script(self):
        """The file to run."""
        return self.path / "main.py" if self.path.is_dir() else self.path

    @property
    def files(self):
        return sorted(self.path.rglob("*.py")) if self.path.is_dir() else [self.path]

    @property
    def marks(self):
        """Sorted by file and row."""
        return [mark for file in self.files for mark in marks_in(file)]


def marks_in(file):
    lines = file.read_text(encoding="utf-8").splitlines()
    return [
        Mark(str(file), row, found[1]) for row, line in enumerate(lines, 1) if (found := _MARK.search(line))
    ]


def all_fixtures(kind=None):
    """Every fixture, or those of one kind, in a stable order."""
    paths = sorted(FIXTURES_ROOT.glob("JXS*/*"))
    found = [Fixture(path) for path in paths if path.suffix == ".py" or (path / "main.py").is_file()]
    return [fixture for fixture in found if kind in (None, fixture.kind)]
