"""What git says of a repository's files. Nothing in the repository's configuration can start a program."""

from __future__ import annotations

import os
import sys

from jaxstatic_lint.project.patterns import ancestors

_PATIENCE_SECONDS = 60
# `ls-files` can start two kinds of program. One is a file system monitor, or a hook if it writes the index.
_OPTIONS = (
    "--no-pager",
    "--no-optional-locks",
    "-c",
    "core.fsmonitor=",
    "-c",
    f"core.hooksPath={os.devnull}",
)
# The other is a transport, by which a partial clone fetches an ignore file that it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


def repository_root(folder: str) -> str | None:
    return next((above for above in ancestors(folder) if os.path.lexists(os.path.join(above, ".git"))), None)


def ignored_paths(folder: str) -> frozenset[str] | None:
    """The untracked files and whole folders below `folder` that git ignores.

    None if git has no say: outside a repository, where git is absent or refuses, or if all of it is ignored.
    """
    root = repository_root(os.path.realpath(folder))
    if root is None or (program := _installed_git()) is None:
        return None

    import subprocess

    # Inside a hook, git's variables describe the hook's repository, which need not be this one.
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith("GIT_CONFIG")
    }
    query = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        listing = subprocess.run(
            [program, *_OPTIONS, f"--work-tree={root}", *query],
            cwd=folder,
            env=inherited | _OFFLINE | {"GIT_CEILING_DIRECTORIES": os.path.dirname(root)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    names = filter(None, listing.split(b"\0"))
    paths = frozenset(os.path.normpath(os.path.join(folder, os.fsdecode(name))) for name in names)
    return None if folder in paths else paths


def _installed_git() -> str | None:
    """Never one in the working directory, where Windows and a relative PATH entry would look."""
    name = "git.exe" if sys.platform == "win32" else "git"
    candidates = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)
