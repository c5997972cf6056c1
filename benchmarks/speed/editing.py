"""The time from an edit to its diagnostics, through a real language server."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from benchmarks.linter import LINTER
from benchmarks.speed.measuring import Figure

FILES = 5
LINES = 1000
EDITS = 40
SECONDS_PER_FILE = 300


class Client:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies

    def send(self, method: str, params: dict[str, Any], **fields: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self._requests.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._requests.flush()

    def receive(self) -> Any:
        headers = dict(line.split(b":", 1) for line in iter(lambda: self._replies.readline().strip(), b""))
        if not headers:
            sys.exit("the language server stopped, or gave no diagnostics in time")
        return json.loads(self._replies.read(int(headers[b"Content-Length"])))

    def await_diagnostics(self, document: dict[str, Any]) -> None:
        while not document.items() <= (self.receive().get("params") or {}).items():
            pass


def _edit(client: Client, path: Path) -> tuple[float, float]:
    """The 95th percentile of the delay, less the debounce; and the median time of a LibCST parse."""
    import libcst

    from jaxstatic_lint.frontends.server.scheduler import DEBOUNCE_SECONDS

    text = path.read_text(encoding="utf-8")
    document = {"uri": path.as_uri(), "version": 0}
    client.send("initialize", {"processId": None, "rootUri": None, "capabilities": {}}, id=1)
    client.receive()
    client.send("initialized", {})
    client.send("textDocument/didOpen", {"textDocument": document | {"languageId": "python", "text": text}})
    client.await_diagnostics(document)
    delays, parses = [], []
    for version in range(1, EDITS + 1):
        # Every line moves and the module's names change, so that nothing can be kept from the last version.
        edited = "\n" * version + f"{text}\nedited_{version} = {version}\n"
        document["version"] = version
        start = time.perf_counter()
        client.send(
            "textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": edited}]}
        )
        client.await_diagnostics(document)
        answered = time.perf_counter()
        libcst.parse_module(edited)
        parses.append(time.perf_counter() - answered)
        delays.append(answered - start - DEBOUNCE_SECONDS)
    return statistics.quantiles(delays, n=20, method="inclusive")[-1], statistics.median(parses)


def latency(packages: list[Path]) -> Iterator[Figure]:
    """On the corpus's files that use `jit` and are nearest to a thousand lines."""
    sources = {path: path.read_bytes() for package in packages for path in sorted(package.rglob("*.py"))}
    lengths = {path: source.count(b"\n") for path, source in sources.items() if b"jit" in source}
    for path in sorted(lengths, key=lambda path: abs(lengths[path] - LINES))[:FILES]:
        with (
            tempfile.TemporaryDirectory() as empty,
            subprocess.Popen(
                [*LINTER, "server"], cwd=empty, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            ) as server,
        ):
            assert server.stdin and server.stdout
            watchdog = threading.Timer(SECONDS_PER_FILE, server.kill)
            watchdog.start()
            try:
                delay, parse = _edit(Client(server.stdin, server.stdout), path)
            finally:
                watchdog.cancel()
                server.kill()
        name = "/".join(path.parts[-3:])
        detail = f"{delay * 1e3:.0f} ms and {parse * 1e3:.0f} ms; {name}, {lengths[path]} lines"
        yield Figure("edit to diagnostics, to a LibCST parse", delay / parse, 2, detail)
