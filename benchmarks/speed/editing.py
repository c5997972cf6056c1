"""A real language server: the time from an edit to its diagnostics, and the memory that edits leave."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from benchmarks.linter import LINTER
from benchmarks.speed.measuring import Figure, output, seconds

PROJECTS = sorted(path for path in (Path(__file__).parents[1] / "projects").iterdir() if path.is_dir())
EDITS = 5
MANY_EDITS = 1000
SECONDS_PER_SERVER = 1200


class Client:
    def __init__(self, requests: IO[bytes], replies: IO[bytes], process: int) -> None:
        self._requests, self._replies, self._process = requests, replies, process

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

    def open(self, path: Path) -> None:
        document = {"uri": path.as_uri(), "version": 0}
        text = path.read_text(encoding="utf-8")
        self.send("textDocument/didOpen", {"textDocument": document | {"languageId": "python", "text": text}})
        self.await_diagnostics(document)

    def edit(self, path: Path, version: int) -> float:
        """The seconds until its diagnostics. Lines move and names change, so nothing of the file is kept."""
        text = "\n" * (version % 7) + f"{path.read_text(encoding='utf-8')}\nedited_{version} = {version}\n"
        document = {"uri": path.as_uri(), "version": version}
        start = time.perf_counter()
        self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        self.await_diagnostics(document)
        return time.perf_counter() - start

    def resident_megabytes(self) -> float:
        return int(output(["ps", "-o", "rss=", "-p", str(self._process)], Path.cwd())) * 1024 / 1e6


@contextmanager
def _serving(project: Path) -> Iterator[Client]:
    command = [*LINTER, "server"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(SECONDS_PER_SERVER, server.kill)
        watchdog.start()
        try:
            client = Client(server.stdin, server.stdout, server.pid)
            start = {"processId": None, "rootUri": project.as_uri(), "capabilities": {}}
            client.send("initialize", start, id=1)
            client.receive()
            client.send("initialized", {})
            yield client
        finally:
            watchdog.cancel()
            server.kill()


def latency(projects: list[Path]) -> Iterator[Figure]:
    """The mean over edits to each file of `benchmarks/projects`. The wait for typing to stop counts too."""
    for project in PROJECTS:
        cold = min(seconds([*LINTER, "check", "--no-cache", "."], project) for _ in range(3))
        delays = []
        with _serving(project) as client:
            for path in sorted(project.glob("*.py")):
                client.open(path)
                delays += [client.edit(path, version) for version in range(1, EDITS + 1)]
        delay = statistics.mean(delays)
        detail = f"{delay:.2f} s and {cold:.2f} s in {project.name}; the slowest took {max(delays):.2f} s"
        yield Figure("edit to diagnostics, to a cold check", delay / cold, 0.25, detail)


def server_memory(projects: list[Path]) -> Iterator[Figure]:
    """Collections make the size rise and fall, so peaks are compared."""
    paths, sizes = sorted(PROJECTS[-1].glob("*.py")), []
    with _serving(PROJECTS[-1]) as client:
        for path in paths:
            client.open(path)
        for version in range(1, MANY_EDITS + 1):
            client.edit(paths[version % len(paths)], version)
            sizes.append(client.resident_megabytes())
    early, late = max(sizes[: MANY_EDITS // 4]), max(sizes[-MANY_EDITS // 4 :])
    name = f"the server's memory in the last quarter of {MANY_EDITS:,} edits, to the first"
    yield Figure(name, late / early, 1.1, f"{late:.0f} MB and {early:.0f} MB")
