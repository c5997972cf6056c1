"""Find JAX tracing errors from source alone."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxstatic_lint.api import check_paths, check_source
    from jaxstatic_lint.findings import Finding
    from jaxstatic_lint.project.errors import UsageError
    from jaxstatic_lint.project.results import Result

__version__ = "0.1.0"
__all__ = ["Finding", "Result", "UsageError", "check_paths", "check_source"]


def __getattr__(name: str) -> object:
    # Lazy, because flake8 and each of our commands import this package before they know what they need.
    if name in __all__:
        return getattr(import_module("jaxstatic_lint.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
