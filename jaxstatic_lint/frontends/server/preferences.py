"""What the editor's own settings say. The project's settings are in `pyproject.toml`."""

from __future__ import annotations

from typing import Any, NamedTuple

from jaxstatic_lint.project.errors import UsageError

SECTION = "jaxstatic-lint"


class Hints(NamedTuple):
    shapes: bool = True
    tracedness: bool = True
    gaps: bool = False


class Preferences(NamedTuple):
    """`python` is the interpreter that the user chose in the editor. It is never started."""

    python: str | None = None
    hints: Hints = Hints()

    def updated(self, sent: object) -> Preferences:
        """What `sent` leaves out stays as it is. Raises `UsageError`."""
        # Some editors send our section alone, and others all of their settings.
        section = _table(sent.get(SECTION, sent) if isinstance(sent, dict) else sent, SECTION)
        python = section.get("python", self.python)
        if isinstance(python, dict) and section is sent:
            return self  # The section of another Python tool.
        if not isinstance(python, str | None):
            raise UsageError(f"python: expected a path, not {python!r}")
        hints = _table(section.get("hints"), "hints")
        for kind, value in hints.items():
            if kind not in Hints._fields:
                raise UsageError(f"hints: unknown kind `{kind}`; the kinds are {', '.join(Hints._fields)}")
            if not isinstance(value, bool):
                raise UsageError(f"hints.{kind}: expected true or false, not {value!r}")
        return Preferences(python or None, self.hints._replace(**hints))


def _table(value: object, name: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value in (None, []):  # Lua cannot tell an empty table from an empty list.
        return {}
    raise UsageError(f"{name}: expected a table, not {value!r}")
