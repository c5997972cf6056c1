"""The protocol's messages, and what the server does on each."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from jaxstatic_lint import __version__
from jaxstatic_lint.findings import Fact
from jaxstatic_lint.frontends.server import actions, hints
from jaxstatic_lint.frontends.server.diagnostics import SOURCE, to_diagnostic
from jaxstatic_lint.frontends.server.documents import Document, Editor
from jaxstatic_lint.frontends.server.index import Problem
from jaxstatic_lint.frontends.server.places import Places
from jaxstatic_lint.frontends.server.scheduler import Scheduler, in_thread
from jaxstatic_lint.project.discovery import discover
from jaxstatic_lint.project.errors import UsageError

_log = logging.getLogger(__name__)

_WATCHED = ("**/*.py", "**/*.ipynb", "**/pyproject.toml", "**/.gitignore")
# After this long, hover answers from the callers that have been analysed so far.
_HOVER_PATIENCE_SECONDS = 2


class Server(LanguageServer):
    """Diagnostics are pushed, never pulled: every editor supports that, and mirrors arrive at any time."""

    editor: Editor
    scheduler: Scheduler

    def __init__(self) -> None:
        notebooks = lsp.NotebookDocumentSyncOptions([lsp.NotebookDocumentFilterWithNotebook("*")], save=True)
        super().__init__(SOURCE, __version__, lsp.TextDocumentSyncKind.Full, notebooks)
        self.was_shut_down = False
        self._published: dict[str, dict[str, lsp.PublishDiagnosticsParams]] = {}
        self._hinted: dict[str, set[Fact]] = {}
        self._listing: asyncio.Task[None] | None = None
        self._files_may_differ = asyncio.Event()

    def start(self) -> None:
        self.editor = Editor(self.workspace.position_codec, next(iter(self._roots()), os.getcwd()))
        self.scheduler = Scheduler(self._show)
        self.scheduler.task.add_done_callback(_exit_on_fault)

    def start_indexing(self) -> None:
        self._listing = asyncio.create_task(self._keep_listing())
        self._listing.add_done_callback(_exit_on_fault)

    def ability(self, name: str) -> Any:
        """The client's capability of this dotted name, or None."""
        found: Any = self.client_capabilities
        for part in name.split("."):
            found = getattr(found, part, None)
        return found

    def files_changed(self) -> None:
        self.scheduler.disk_changed()
        self._files_may_differ.set()

    def close(self, path: str) -> None:
        self.scheduler.closed(path)
        self._hinted.pop(path, None)
        self._publish(path, {})

    async def document(self, uri: str) -> Document | None:
        """The open document that holds `uri`, once its analysis has caught up with the typing."""
        path, index = self.editor.path_of(uri), self.scheduler.index
        await self.scheduler.until(lambda: index.is_ready(path))
        document = index.documents.get(path)
        return document if document and document.cell_of(uri) in document.buffers else None

    def places(self) -> Places:
        return Places(self.scheduler.index.documents, self.workspace.position_codec)

    def diagnostic(self, problem: Problem, places: Places) -> lsp.Diagnostic:
        abilities = self.ability("text_document.publish_diagnostics")
        return to_diagnostic(problem, places, abilities or lsp.PublishDiagnosticsClientCapabilities())

    def _show(self, document: Document) -> None:
        index, places = self.scheduler.index, self.places()
        found: dict[str, list[lsp.Diagnostic]] = {}
        for problem in index.problems(document.path):
            found.setdefault(places.location(problem.span).uri, []).append(self.diagnostic(problem, places))
        self._publish(
            document.path,
            {
                buffer.uri: lsp.PublishDiagnosticsParams(
                    buffer.uri, found.get(buffer.uri, []), buffer.version
                )
                for buffer in document.buffers.values()
            },
        )
        hinted = {fact for fact, _ in index.facts(document.path) if fact.is_transformed_parameter}
        if self._hinted.get(document.path, hinted) != hinted and self.ability(
            "workspace.inlay_hint.refresh_support"
        ):
            self.workspace_inlay_hint_refresh(None)
        self._hinted[document.path] = hinted

    def _publish(self, path: str, current: dict[str, lsp.PublishDiagnosticsParams]) -> None:
        previous = self._published.pop(path, {})
        for uri in previous.keys() - current.keys():
            self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
        for uri, params in current.items():
            if previous.get(uri) != params:
                self.text_document_publish_diagnostics(params)
        if current:
            self._published[path] = current

    def _roots(self) -> list[str]:
        uris = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri or ""]
        return [os.path.abspath(path) for path in map(to_fs_path, uris) if path and os.path.isdir(path)]

    async def _keep_listing(self) -> None:
        await self._list_files()
        await self._report_indexing()
        while await self._files_may_differ.wait():
            self._files_may_differ.clear()
            await self._list_files()

    async def _list_files(self) -> None:
        roots = self._roots()
        try:
            self.scheduler.set_workspace((await in_thread(lambda: discover(roots))).files)
        except (UsageError, OSError) as error:
            self.window_log_message(lsp.LogMessageParams(lsp.MessageType.Warning, f"not indexed: {error}"))

    async def _report_indexing(self) -> None:
        if self.ability("window.work_done_progress"):
            token = f"{SOURCE}/indexing"
            with contextlib.suppress(JsonRpcException):
                await self.work_done_progress.create_async(token)
                self.work_done_progress.begin(token, lsp.WorkDoneProgressBegin("Indexing"))
                await self.scheduler.until(lambda: self.scheduler.index.next_stale() is None)
                self.work_done_progress.end(token, lsp.WorkDoneProgressEnd())


def _exit_on_fault(task: asyncio.Task[None]) -> None:
    """Editors restart a server that dies. One that had lost its worker would only fall silent."""
    if not task.cancelled():
        _log.error("internal fault", exc_info=task.exception())
        os._exit(2)


def _initialize(ls: Server, params: lsp.InitializeParams) -> None:
    ls.start()


def _initialized(ls: Server, params: lsp.InitializedParams) -> None:
    ls.start_indexing()
    if ls.ability("workspace.did_change_watched_files.dynamic_registration"):
        options = lsp.DidChangeWatchedFilesRegistrationOptions(list(map(lsp.FileSystemWatcher, _WATCHED)))
        method = lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES
        ls.client_register_capability(lsp.RegistrationParams([lsp.Registration(method, method, options)]))


def _shutdown(ls: Server, params: None) -> None:
    ls.was_shut_down = True


def _files_changed(ls: Server, params: object) -> None:
    ls.files_changed()


def _file_opened(ls: Server, params: lsp.DidOpenTextDocumentParams) -> None:
    ls.editor.open(params.text_document)
    ls.scheduler.opened(ls.editor.file(params.text_document.uri))


def _file_changed(ls: Server, params: lsp.DidChangeTextDocumentParams) -> None:
    ls.editor.change(params.text_document, params.content_changes)
    ls.scheduler.edited(ls.editor.file(params.text_document.uri))


def _file_closed(ls: Server, params: lsp.DidCloseTextDocumentParams) -> None:
    ls.close(ls.editor.path_of(params.text_document.uri))
    ls.editor.close(params.text_document.uri)


def _notebook_opened(ls: Server, params: lsp.DidOpenNotebookDocumentParams) -> None:
    for item in params.cell_text_documents:
        ls.editor.open(item)
    ls.scheduler.opened(ls.editor.notebook(params.notebook_document))


def _notebook_changed(ls: Server, params: lsp.DidChangeNotebookDocumentParams) -> None:
    cells = params.change.cells or lsp.NotebookDocumentCellChanges()
    if cells.structure:
        # A cell whose language changes is closed and opened in one message.
        for closed in cells.structure.did_close or ():
            ls.editor.close(closed.uri)
        for item in cells.structure.did_open or ():
            ls.editor.open(item)
    for content in cells.text_content or ():
        ls.editor.change(content.document, content.changes)
    if notebook := ls.workspace.get_notebook_document(notebook_uri=params.notebook_document.uri):
        ls.scheduler.edited(ls.editor.notebook(notebook))


def _notebook_closed(ls: Server, params: lsp.DidCloseNotebookDocumentParams) -> None:
    ls.close(ls.editor.notebook_path(params.notebook_document.uri))
    for cell in params.cell_text_documents:
        ls.editor.close(cell.uri)


async def _hover(ls: Server, params: lsp.HoverParams) -> lsp.Hover | None:
    uri, index = params.text_document.uri, ls.scheduler.index
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_HOVER_PATIENCE_SECONDS):
            await ls.scheduler.until(lambda: not index.has_stale_callers(ls.editor.path_of(uri)))
    if not (document := await ls.document(uri)):
        return None
    cell = document.cell_of(uri)
    facts = (pair for pair in index.facts(document.path) if pair[0].span.cell == cell)
    markdown = lsp.MarkupKind.Markdown in (ls.ability("text_document.hover.content_format") or ())
    return hints.hover(facts, document.buffers[cell], params.position, markdown=markdown)


async def _inlay_hints(ls: Server, params: lsp.InlayHintParams) -> list[lsp.InlayHint]:
    if not (document := await ls.document(params.text_document.uri)):
        return []
    cell = document.cell_of(params.text_document.uri)
    facts = (fact for fact, _ in ls.scheduler.index.facts(document.path) if fact.span.cell == cell)
    found = hints.inlay_hints(facts, document.buffers[cell])
    return [hint for hint in found if params.range.start <= hint.position <= params.range.end]


async def _code_actions(ls: Server, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    if params.context.only and lsp.CodeActionKind.QuickFix not in params.context.only:
        return []
    if not (document := await ls.document(params.text_document.uri)):
        return []
    index, places = ls.scheduler.index, ls.places()
    cell = document.cell_of(params.text_document.uri)
    problems = [
        problem
        for problem in index.problems(document.path)
        if problem.span.cell == cell
        and problem.span.start.row - 1 <= params.range.end.line
        and params.range.start.line <= problem.span.end.row - 1
    ]
    dependencies = {path: outcome.dependencies for path, outcome in index.outcomes.items()}
    is_versioned = bool(ls.ability("workspace.workspace_edit.document_changes"))

    def plan() -> list[lsp.CodeAction]:
        offers = {
            fix: problem for problem in problems for fix in actions.remedies(problem, places, dependencies)
        }
        return [
            lsp.CodeAction(
                title=fix.message,
                kind=lsp.CodeActionKind.QuickFix,
                diagnostics=[ls.diagnostic(problem, places)],
                is_preferred=fix.applicability == "safe",
                edit=edit,
            )
            for fix, problem in offers.items()
            if (edit := actions.to_workspace_edit(fix, places, is_versioned=is_versioned))
        ]

    return await in_thread(plan)


_HANDLERS: dict[str, Callable[..., Any]] = {
    lsp.INITIALIZE: _initialize,
    lsp.INITIALIZED: _initialized,
    lsp.SHUTDOWN: _shutdown,
    lsp.TEXT_DOCUMENT_DID_OPEN: _file_opened,
    lsp.TEXT_DOCUMENT_DID_CHANGE: _file_changed,
    lsp.TEXT_DOCUMENT_DID_SAVE: _files_changed,
    lsp.TEXT_DOCUMENT_DID_CLOSE: _file_closed,
    lsp.NOTEBOOK_DOCUMENT_DID_OPEN: _notebook_opened,
    lsp.NOTEBOOK_DOCUMENT_DID_CHANGE: _notebook_changed,
    lsp.NOTEBOOK_DOCUMENT_DID_SAVE: _files_changed,
    lsp.NOTEBOOK_DOCUMENT_DID_CLOSE: _notebook_closed,
    lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES: _files_changed,
    lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: _files_changed,
    lsp.TEXT_DOCUMENT_HOVER: _hover,
    lsp.TEXT_DOCUMENT_INLAY_HINT: _inlay_hints,
}


def create_server() -> Server:
    server = Server()
    for method, handler in _HANDLERS.items():
        server.feature(method)(handler)
    quick_fixes = lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix])
    server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)(_code_actions)
    return server
