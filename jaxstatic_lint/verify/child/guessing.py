"""Candidates for a parameter that nothing describes, led by what its function does with it."""

from __future__ import annotations

import ast
import inspect
import re
from typing import Any

from .arguments import ARRAYS, FUNCTION, KEY, Annotations, anything
from .tracers import jax

_RECORD = "collections.namedtuple"


class _Uses:
    """What a function does with a name."""

    def __init__(self, name: str, function: ast.AST | None) -> None:
        self._name = name
        self.keys: dict[str, None] = {}
        self.fields: dict[str, None] = {}
        self.methods: set[str] = set()
        self.unpacked: ast.expr | None = None
        self.item: ast.expr | None = None
        self.is_called = self.is_key = False
        for node in ast.walk(function) if function else ():
            self._see(node)

    def _is_it(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == self._name

    def _see(self, node: ast.AST) -> None:
        if isinstance(node, ast.Subscript) and self._is_it(node.value):
            if isinstance(key := getattr(node.slice, "value", None), str):
                self.keys[key] = None
        elif isinstance(node, ast.Attribute) and self._is_it(node.value):
            self.fields[node.attr] = None
        elif isinstance(node, ast.Assign) and self._is_it(node.value):
            self.unpacked = node.targets[0] if isinstance(node.targets[0], ast.Tuple) else self.unpacked
        elif isinstance(node, ast.For | ast.comprehension):
            is_whole = self._is_it(node.iter.value if isinstance(node.iter, ast.Subscript) else node.iter)
            self.item = node.target if is_whole else self.item
        elif isinstance(node, ast.Call):
            callee = ast.unparse(node.func)
            is_draw = "random." in callee and not re.search("(?i)key$", callee)
            if isinstance(node.func, ast.Attribute) and self._is_it(node.func.value):
                self.methods.add(node.func.attr)
            self.is_called |= self._is_it(node.func)
            self.is_key |= is_draw and any(map(self._is_it, node.args[:1]))


def guesses(name: str, function: ast.AST | None, annotations: Annotations, is_traced: bool) -> list[str]:
    uses = _Uses(name, function)
    plain = anything(name, is_traced=is_traced)
    leading = [KEY] * uses.is_key + [FUNCTION] * uses.is_called
    fields = [field for field in uses.fields if not _is_builtin_member(field)]
    for kind in _classes_with(fields, annotations.namer.namespace):
        leading += annotations.candidates(kind, name, is_traced=is_traced) or ()
    for member in [text for text in plain if text != KEY][:6]:
        if uses.keys:
            leading.append("{" + ", ".join(f"{key!r}: {member}" for key in uses.keys) + "}")
        elif fields:
            members = ", ".join(FUNCTION if field in uses.methods else member for field in fields)
            leading.append(f"{_RECORD}('Fields', {' '.join(fields)!r})({members})")
        elif uses.unpacked:
            leading.append(_shaped_like(uses.unpacked, member))
        elif isinstance(uses.item, ast.Tuple):
            leading.append(f"[{_shaped_like(uses.item, member)}] * 2")
    # A script's data often has the name of the parameter that it is meant for.
    is_global = name in annotations.namer.namespace and not inspect.ismodule(
        annotations.namer.namespace[name]
    )
    mappings = [f"{{'a': {ARRAYS[0]}}}"] if uses.fields.keys() & {"items", "keys", "values"} else []
    return list(dict.fromkeys([*[name] * is_global, *leading, *mappings, *plain]))


def static_twin(text: str) -> list[str]:
    """For a record that we invented, one whose fields are all static, as those of the real one may be."""
    found = re.match(rf"{_RECORD}\('Fields', '(.*?)'\)", text)
    fields = found and dict.fromkeys(found[1].split(), 2)
    return [f"jax.tree_util.register_static(type('Fields', (), {fields}))()"] if fields else []


def _shaped_like(target: ast.expr, member: str) -> str:
    if not isinstance(target, ast.Tuple):
        return member
    return f"({', '.join(_shaped_like(part, member) for part in target.elts)},)"


def _is_builtin_member(name: str) -> bool:
    return name.startswith("_") or hasattr(dict, name) or hasattr(jax().Array, name)


def _classes_with(fields: list[str], namespace: dict[str, Any]) -> list[type]:
    def has(kind: type, field: str) -> bool:
        members = getattr(getattr(kind.__init__, "__code__", None), "co_names", ())  # type: ignore[misc]
        return hasattr(kind, field) or field in members or field in getattr(kind, "__annotations__", ())

    classes = [value for value in namespace.values() if inspect.isclass(value)]
    return [kind for kind in classes if fields and all(has(kind, field) for field in fields)]
