"""The Python environment in which a project runs. Its files are read; its interpreter is never started."""

from __future__ import annotations

import glob
import os
import site
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from jaxstatic_lint.project.errors import UsageError
from jaxstatic_lint.project.installed import Installed
from jaxstatic_lint.project.patterns import ancestors
from jaxstatic_lint.project.pins import Pin, Version, jax_pin_in, parse_version
from jaxstatic_lint.project.text import decode, read_if_present

_SITE_FOLDERS = (
    "lib/python3*/site-packages",
    "lib64/python3*/site-packages",
    "lib/pypy3*/site-packages",
    "Lib/site-packages",
    "local/lib/python3*/dist-packages",
    "lib/python3*/dist-packages",
)


@dataclass(frozen=True, eq=False)
class Environment:
    """Two are equal, and have the same `key`, if the same things are installed in the same places.

    `installed` answers for modules and distributions. `jax_version` is None if nothing tells it.
    """

    installed: Installed
    jax_version: Version | None

    @property
    def key(self) -> str:
        return f"{self.installed.fingerprint} {self.jax_version}"

    @cached_property
    def python_version(self) -> Version | None:
        """As far as the name of a folder such as `python3.13/site-packages` tells it."""
        names = (os.path.basename(os.path.dirname(folder)) for folder in self.installed.folders)
        return next(filter(None, (parse_version(name.removeprefix("python")) for name in names)), None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Environment) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class EnvironmentFinder:
    """Looks at each environment and folder once, so make another to see changes."""

    def __init__(self) -> None:
        self._installed: dict[str, Installed | None] = {}
        self._found: dict[tuple[str, str | None, Version | None], Environment] = {}
        self._pins: dict[str, Pin | None] = {}

    def find(self, folder: str, python: str | None = None, jax_version: Version | None = None) -> Environment:
        """For the files in `folder`. `python` is from `named_python`; both options are the user's choice."""
        question = (folder, python, jax_version)
        if question not in self._found:
            self._found[question] = self._search(*question)
        return self._found[question]

    def _search(self, folder: str, python: str | None, jax_version: Version | None) -> Environment:
        python = python or next(filter(self._installed_in, _usual_places(folder)), None)
        installed = (python and self._installed_in(python)) or self._own
        jax_version = jax_version or (_jax_in(installed) if python else None)
        if jax_version is None:
            pin = next(filter(None, map(self._pin_in, _up_to_repository(folder))), None)
            jax_version = pin.version if pin else _jax_in(self._own)
        return Environment(installed, jax_version)

    @cached_property
    def _own(self) -> Installed:
        users = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        return Installed([*users, *site.getsitepackages()])

    def _installed_in(self, python: str) -> Installed | None:
        if python not in self._installed:
            folders = _site_folders(python) if os.path.exists(python) else []
            self._installed[python] = Installed(folders) if folders else None
        return self._installed[python]

    def _pin_in(self, folder: str) -> Pin | None:
        if folder not in self._pins:
            self._pins[folder] = jax_pin_in(folder)
        return self._pins[folder]


def empty_environment() -> Environment:
    return Environment(Installed(()), None)


def named_python(name: str, folder: str, where: str) -> str:
    """The path of the interpreter or environment that the user names from `folder`. Raises `UsageError`."""
    path = os.path.abspath(os.path.join(folder, os.path.expanduser(name.replace("\\", "/"))))
    if not os.path.exists(path) and os.path.basename(name) == name:
        import shutil

        path = os.path.abspath(shutil.which(name) or path)
    if not name or not os.path.exists(path):
        raise UsageError(f"{where}: `{name}` does not exist")
    if not _site_folders(path):
        raise UsageError(
            f"{where}: `{name}` is no Python environment or interpreter: it has no site-packages"
        )
    return path


def _jax_in(installed: Installed) -> Version | None:
    return parse_version(installed.version("jax") or "")


def _up_to_repository(folder: str) -> Iterator[str]:
    for above in ancestors(folder):
        yield above
        if os.path.lexists(os.path.join(above, ".git")):
            return


def _usual_places(folder: str) -> Iterator[str]:
    active, conda = os.environ.get("VIRTUAL_ENV", ""), os.environ.get("CONDA_PREFIX", "")
    # pre-commit activates the hook's environment, which is ours and not the project's.
    if active and not (
        os.environ.get("PRE_COMMIT") and os.path.realpath(active) == os.path.realpath(sys.prefix)
    ):
        yield os.path.abspath(active)
    # Every shell starts in conda's base environment, so that says less than a `.venv` does.
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    if conda and not is_base:
        yield os.path.abspath(conda)
    yield from (os.path.join(above, ".venv") for above in _up_to_repository(folder))
    if conda and is_base:
        yield os.path.abspath(conda)


def _site_folders(python: str) -> list[str]:
    """Of an environment's folder, of an interpreter, or of a `site-packages` itself."""
    if os.path.basename(python) in ("site-packages", "dist-packages"):
        return [python]
    prefix = python if os.path.isdir(python) else _prefix_of(os.path.dirname(python))
    configuration = _configuration(prefix)
    if not configuration and os.path.isfile(python):
        # Only a virtual environment's interpreter is a link that means something other than its target.
        python = os.path.realpath(python)
        prefix = _prefix_of(os.path.dirname(python))
    stated = configuration.get("version") or configuration.get("version_info") or ""
    version = parse_version(stated or os.path.basename(python).removeprefix("python"))
    folders = _site_folders_under(prefix, version)
    if configuration.get("include-system-site-packages", "").lower() == "true" and "home" in configuration:
        folders += _site_folders_under(_prefix_of(configuration["home"]), version)
    return folders


def _prefix_of(programs: str) -> str:
    """On Windows, an installation's interpreter is at its top."""
    parent, name = os.path.split(os.path.normpath(programs))
    return parent if name in ("bin", "Scripts") else programs


def _configuration(prefix: str) -> dict[str, str]:
    lines = decode(read_if_present(os.path.join(prefix, "pyvenv.cfg")) or b"", "replace").splitlines()
    return {key.strip().lower(): value.strip() for key, _, value in (line.partition("=") for line in lines)}


def _site_folders_under(prefix: str, version: Version | None) -> list[str]:
    """Where several Pythons share a prefix, those of `version`, or else of the newest."""
    found = {}
    for pattern in _SITE_FOLDERS:
        for name in glob.glob(pattern, root_dir=prefix):
            serves = parse_version(os.path.basename(os.path.dirname(name)).lstrip("python"))
            found[os.path.realpath(os.path.join(prefix, name))] = serves and serves[:2]
    versions = set(filter(None, found.values()))
    chosen = version[:2] if version and version[:2] in versions else max(versions, default=None)
    return [folder for folder, serves in found.items() if serves in (None, chosen)]
