"""Runs inside one release of JAX, on a Python as old as 3.9, and prints JSON.

probe.py list       what the release has
probe.py confirm    which of the [kind, name, code] uses on standard input it really refuses
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

#: Slow to import, or in need of other packages. Only the presence of their modules is recorded.
NOT_IMPORTED = ("jax2tf", "mosaic", "mosaic_gpu", "tools", "collect_profile", "array_serialization", "ops")
#: The name under which the attributes of arrays are listed.
ARRAY = "jax.Array"


def module_names(folder: str, package: str) -> Iterator[str]:
    yield package
    for entry in sorted(os.listdir(folder)):
        name, extension = os.path.splitext(entry)
        if not name.isidentifier() or name.startswith("_") or "test" in name.split("_") or name == "tests":
            if name == "test_util":
                yield f"{package}.{name}"
        elif extension == ".py":
            yield f"{package}.{name}"
        elif os.path.isdir(os.path.join(folder, entry)):
            yield from module_names(os.path.join(folder, entry), f"{package}.{name}")


def imported(name: str) -> types.ModuleType | None:
    if name != "jax.ops" and set(name.split(".")) & set(NOT_IMPORTED):
        return None
    try:
        return importlib.import_module(name)
    except Exception:
        return None


def is_borrowed(value: object) -> bool:
    """Whether a module only imported it for its own use."""
    if isinstance(value, types.ModuleType):
        return not value.__name__.startswith("jax")
    home = getattr(value, "__module__", None)
    return type(value).__name__ == "TypeVar" or (
        home in ("typing", "functools", "collections", "collections.abc", "contextlib", "__future__", "enum")
        and hasattr(value, "__name__") == (home != "__future__")
        and not getattr(value, "__args__", None)
    )


def keywords_of(function: object) -> list[str] | None:
    try:
        parameters = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
    except Exception:
        return None
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def listing() -> dict[str, Any]:
    # Importing the module of the same name, where there is one, would hide it.
    config = jax.config
    modules = list(module_names(os.path.dirname(jax.__file__), "jax"))
    owners: dict[str, Any] = {name: module for name in modules if (module := imported(name))}
    owners.update({"jax.config": config, ARRAY: jnp.zeros(2)})
    jax.config = config
    values, notices = {}, {}
    for prefix, owner in owners.items():
        deprecations = vars(owner).get("_deprecations") if isinstance(owner, types.ModuleType) else None
        deprecations = deprecations if isinstance(deprecations, dict) else {}
        notices.update({f"{prefix}.{name}": entry[0] for name, entry in deprecations.items()})
        for name in {*dir(owner), *deprecations}:
            if not name.startswith("_"):
                try:
                    values[f"{prefix}.{name}"] = getattr(owner, name)
                except AttributeError:
                    pass
                except Exception:
                    values[f"{prefix}.{name}"] = None
    functions = {name: value for name, value in values.items() if callable(value)}
    return {
        "modules": modules,
        "opened": sorted(owners),
        "names": sorted(values),
        "borrowed": sorted(name for name, value in values.items() if is_borrowed(value)),
        "identities": {name: id(value) for name, value in functions.items()},
        "keywords": {name: keywords_of(value) for name, value in functions.items()},
        "options": sorted(config.values),
        "notices": notices,
    }


def look_up(dotted: str) -> Any:
    if dotted == ARRAY:
        return jnp.zeros(2)
    owner, _, name = dotted.rpartition(".")
    if not owner:
        return jax
    try:
        return getattr(look_up(owner), name)
    except AttributeError:
        if owner in (ARRAY, "jax.config"):
            raise
        return importlib.import_module(dotted)


def is_missing(error: Exception, dotted: str) -> bool:
    """As opposed to a module that is there, and needs a package that is not."""
    return not isinstance(error, ModuleNotFoundError) or f"{dotted}.".startswith(f"{error.name}.")


def is_on_arrays_or_tracers(attribute: str) -> bool:
    found = [hasattr(jnp.zeros(2), attribute)]
    jax.eval_shape(lambda tracer: found.append(hasattr(tracer, attribute)), jnp.zeros(2))
    return any(found)


def refuses_keyword(name: str) -> bool:
    """Python rejects a keyword before it runs the function. One that takes any keyword is not called."""
    dotted, _, keyword = name.rstrip("=)").partition("(")
    try:
        function = look_up(dotted)
        if any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values()):
            return False
        function(**{keyword: None})
    except Exception as error:
        reasons = ("unexpected keyword", "positional-only", "positional only")
        is_rejected = isinstance(error, TypeError) and any(reason in str(error) for reason in reasons)
        return is_rejected and f"'{keyword}'" in str(error)
    return False


def refuses(kind: str, name: str, code: str = "") -> bool:
    """Tries the use itself, since a signature or a listing may leave out what still works."""
    if kind == "keywords":
        return refuses_keyword(name)
    try:
        if kind == "modules":
            importlib.import_module(name)
        elif kind == "options":
            jax.config.update(name, None)
        elif kind == "names" and name.startswith(f"{ARRAY}."):
            return not is_on_arrays_or_tracers(name.rpartition(".")[2])
        elif kind == "names":
            look_up(name)
        else:
            eval(code, {"jax": jax, "jnp": jnp, "x": jnp.zeros(2)})
    except (AttributeError, ImportError) as error:
        return kind != "calls" and is_missing(error, name)
    except Exception as error:
        return kind == "calls" and isinstance(error, TypeError)
    return False


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answer = listing() if sys.argv[1] == "list" else [use for use in json.load(sys.stdin) if refuses(*use)]
    print("\n" + json.dumps(answer))
