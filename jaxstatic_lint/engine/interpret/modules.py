"""Imports, and running each module's top level once.

A module runs on a heap of its own, and only when one of its names is needed. So what it holds never
depends on who imported it, and it can be kept from one checked file to the next.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from jaxstatic_lint.engine.interpret import names
from jaxstatic_lint.engine.interpret.evaluation import run_block
from jaxstatic_lint.engine.interpret.library import Library
from jaxstatic_lint.engine.interpret.machine import Machine
from jaxstatic_lint.engine.values.base import UNKNOWN, Value
from jaxstatic_lint.engine.values.containers import Seq, constants
from jaxstatic_lint.engine.values.heap import Heap, Writes
from jaxstatic_lint.engine.values.objects import External, Imported, ModuleRef, Scope
from jaxstatic_lint.engine.values.paths import Raised
from jaxstatic_lint.project.imports import Finder, Location, Probes
from jaxstatic_lint.project.workspace import Workspace
from jaxstatic_lint.syntax import outline
from jaxstatic_lint.syntax.source import Source

MAX_REEXPORTS = 30
MAX_NESTED_LOADS = 40


@dataclass(eq=False)
class Uses:
    """What one piece of work has looked at. `is_cyclic`: it saw a module that was still loading."""

    files: Probes = field(default_factory=dict)
    modules: set[Module] = field(default_factory=set)
    is_cyclic: bool = False

    def note(self, probes: Probes) -> None:
        for path, state in probes.items():
            self.files.setdefault(path, state)

    def fingerprints(self) -> Probes:
        result: Probes = {}
        seen, pending = set(self.modules), [self, *(module.uses for module in self.modules)]
        while pending:
            uses = pending.pop()
            result.update(uses.files)
            pending += [module.uses for module in uses.modules - seen]
            seen |= uses.modules
        return result | {module.path: module.fingerprint for module in seen}


@dataclass(eq=False)
class Module:
    """`vm` is None if the file cannot be read. `foreign` is what it wrote to other modules' objects."""

    path: str
    fingerprint: str
    vm: Machine | None = None
    uses: Uses = field(default_factory=Uses)
    is_loading: bool = True
    foreign: Writes = field(default_factory=dict)
    main_blocks: list[ast.If] = field(default_factory=list)

    @property
    def scope(self) -> Scope | None:
        return self.vm.root if self.vm else None


class Modules:
    def __init__(
        self,
        workspace: Workspace,
        finder: Finder,
        library: Library,
        start: Callable[[Modules, Scope, Heap], Machine],
    ) -> None:
        self.workspace = workspace
        self.finder = finder
        self.library = library
        self.uses = Uses()
        self._start = start
        self._loaded: dict[str, Module] = {}
        self._nesting = 0

    # Loading

    def load(self, path: str, vm: Machine | None = None) -> Module:
        """`vm` is the machine that imports it, if any."""
        module = self._loaded.get(path)
        if module is None:
            source, fingerprint = self.workspace.load(path)
            module = self._loaded[path] = Module(path, fingerprint)
            if self._nesting >= MAX_NESTED_LOADS:
                module.uses.is_cyclic = True
            elif isinstance(source, Source) and vm is None:
                self._run(module, source)
            elif isinstance(source, Source) and vm is not None:
                with vm.heap.suspended():
                    self._run(module, source)
            module.is_loading = False
        if module.uses is not self.uses:
            self.uses.modules.add(module)
            self.uses.is_cyclic |= module.is_loading or module.uses.is_cyclic
        return module

    def _run(self, module: Module, source: Source) -> None:
        heap = Heap()
        vm = module.vm = self._start(self, Scope(heap.clock, source, None), heap)
        vm.root.rebound = outline.declared_global(source)
        outer, self.uses = self.uses, module.uses
        self._nesting += 1
        try:
            for statement in _top_level(source.tree.body, module.main_blocks):
                vm.allow()
                try:
                    run_block(vm, [statement])
                except Raised:
                    vm.stop_proving()
            module.foreign = heap.undo((0, heap.base))
        except BaseException:
            del self._loaded[module.path]
            raise
        finally:
            self.uses = outer
            self._nesting -= 1

    def forget(self, is_stale: Callable[[Module], bool]) -> None:
        """Drop those modules, and all that have used them."""
        stale = {module for module in self._loaded.values() if is_stale(module)}
        while stale:
            self._loaded = {path: module for path, module in self._loaded.items() if module not in stale}
            stale = {module for module in self._loaded.values() if not stale.isdisjoint(module.uses.modules)}

    def scope_of(self, vm: Machine, reference: ModuleRef) -> Scope | None:
        return None if reference.path is None else self.load(reference.path, vm).scope

    # Names in modules

    def resolve(self, vm: Machine, imported: Imported, depth: int = 0) -> Value:
        return self.member(vm, imported.module, imported.name, depth) or UNKNOWN

    def member(self, vm: Machine, reference: ModuleRef, name: str, depth: int = 0) -> Value | None:
        if depth > MAX_REEXPORTS:
            return None
        scope = self.scope_of(vm, reference)
        value: Value | None = scope and scope.cells.get(name)
        if type(value) is Imported:
            if value.module.path != reference.path or value.name != name:
                return self.resolve(vm, value, depth + 1)
        elif value is not None and scope is not None:
            return names.read_global(vm, scope, name, value, vm.frame.statement or scope.source.tree)
        elif scope is not None and scope.stars and (value := self.starred(vm, scope, name, depth + 10)):
            return value
        return self._find(reference.folders, name)

    def starred(self, vm: Machine, scope: Scope, name: str, depth: int = 0) -> Value | None:
        for source in reversed(scope.stars):
            if type(source) is External and self.library.exports(source.name, name):
                return self.library.lookup(f"{source.name}.{name}")
            if type(source) is ModuleRef and (other := self.scope_of(vm, source)) and depth <= MAX_REEXPORTS:
                listed = other.cells.get("__all__")
                exported = constants(listed) if type(listed) is Seq else None
                if name in exported if exported is not None else not name.startswith("_"):
                    if name in other.cells or exported is not None:
                        return self.member(vm, source, name, depth + 1)
                    if value := self.starred(vm, other, name, depth + 8):
                        return value
        return None

    def around(self, vm: Machine, scope: Scope) -> Iterator[Scope]:
        """The modules of `scope` and of the checked file, their packages, and those that they import."""
        paths = {scope.source.path}
        for holder in (scope.module, vm.root):
            paths |= {holder.source.path, *holder.imports}
            paths.add(self._package(os.path.dirname(holder.source.path)).path or scope.source.path)
        return (other for path in sorted(paths) if (other := self.load(path, vm).scope))

    # Import statements

    def _find(self, folders: tuple[str, ...], name: str) -> ModuleRef | None:
        location, probes = self.finder.find(folders, name)
        self.uses.note(probes)
        return location and ModuleRef(*location)

    def _package(self, folder: str) -> Location:
        location, probes = self.finder.package_at(folder)
        self.uses.note(probes)
        return location

    def _top(self, vm: Machine, name: str) -> Value:
        if not self.library.is_modelled(name):
            path = vm.frame.scope.source.path
            roots, probes = self.finder.roots(os.path.dirname(path))
            self.uses.note(probes)
            found = self._find(roots, name)
            # A bare folder yields to an installed package of that name.
            is_shadow = found and found.path is None and name in sys.stdlib_module_names
            if found and (found.folders or found.path != path) and not is_shadow:
                return found
        return self.library.lookup(name)

    def _descend(self, vm: Machine, module: Value, parts: list[str]) -> Value:
        for part in parts:
            if type(module) is ModuleRef:
                module = self._find(module.folders, part) or UNKNOWN
            else:
                module = self.library.lookup(f"{module.name}.{part}") if type(module) is External else UNKNOWN
        if type(module) is ModuleRef and module.path and vm.frame.scope is vm.root:
            vm.root.imports += (module.path,)
        return module

    def run_import(self, vm: Machine, node: ast.Import) -> None:
        for alias in node.names:
            first, *rest = alias.name.split(".")
            top = self._top(vm, first)
            module = self._descend(vm, top, rest)
            names.store(vm, alias.asname or first, module if alias.asname else top, alias)

    def run_import_from(self, vm: Machine, node: ast.ImportFrom) -> None:
        parts = node.module.split(".") if node.module else []
        scope = vm.frame.scope
        if node.level:
            folder = scope.source.path
            for _ in range(node.level):
                folder = os.path.dirname(folder)
            module = self._descend(vm, ModuleRef(*self._package(folder)), parts)
        else:
            module = self._descend(vm, self._top(vm, parts[0]), parts[1:])
        for alias in node.names:
            if alias.name == "*":
                self._import_everything(vm, scope, module)
            elif type(module) is ModuleRef:
                vm.heap.write(scope, alias.asname or alias.name, Imported(module, alias.name))
                if scope is vm.root and (found := self._find(module.folders, alias.name)) and found.path:
                    scope.imports += (found.path,)
            else:
                vm.heap.write(scope, alias.asname or alias.name, self._descend(vm, module, [alias.name]))

    def _import_everything(self, vm: Machine, scope: Scope, module: Value) -> None:
        if scope is not vm.root:
            return
        scope.stars += (module,)
        if type(module) is External:
            for name in [name for name in scope.cells if self.library.exports(module.name, name)]:
                vm.heap.write(scope, name, None)


def _is_main_test(test: ast.expr) -> bool:
    if not isinstance(test, ast.Compare) or [type(operator) for operator in test.ops] != [ast.Eq]:
        return False
    sides = {
        getattr(side, "id", None) or getattr(side, "value", None) for side in (test.left, *test.comparators)
    }
    return sides == {"__name__", "__main__"}


def _top_level(body: list[ast.stmt], main_blocks: list[ast.If]) -> Iterator[ast.stmt]:
    """The statements that an import runs, and the imports that only annotations need."""
    for statement in body:
        if not isinstance(statement, ast.If):
            yield statement
        elif _is_main_test(statement.test):
            main_blocks.append(statement)
            yield from statement.orelse
        elif "TYPE_CHECKING" in (getattr(statement.test, "id", ""), getattr(statement.test, "attr", "")):
            yield from (inner for inner in statement.body if isinstance(inner, ast.Import | ast.ImportFrom))
            yield from statement.orelse
        else:
            yield statement
