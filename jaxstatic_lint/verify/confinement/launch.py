"""The arguments are a request in JSON, and the command. If the kernel refuses, the command is not run."""

from __future__ import annotations

import json
import os
import sys

from . import landlock, overlays


def main() -> None:
    request, command = json.loads(sys.argv[1]), sys.argv[2:]
    try:
        if request["layer"] == "overlay":
            overlays.enter(request["private"], request["open"], request["places"])
        else:
            landlock.enter(request["open"])
        if command:
            os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"cannot start under {request['layer']}: {error}")
