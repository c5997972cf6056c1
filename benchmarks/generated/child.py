"""Runs programs on JAX: a JSON `[program, must_run]` a line on stdin, a JSON outcome a line on stdout."""

from __future__ import annotations

import contextlib
import faulthandler
import io
import json
import runpy
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import Any

import jax

from benchmarks.generated.programs import LIBRARY, MAIN, Program, write

SECONDS_PER_PROGRAM = 120


def _describe(error: BaseException, folder: Path) -> dict[str, Any]:
    chain: list[BaseException] = [error]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        if cause in chain:
            break
        chain.append(cause)
    lines = {
        f"{Path(frame.f_code.co_filename).name}:{row}"
        for link in chain
        for frame, row in traceback.walk_tb(link.__traceback__)
        if Path(frame.f_code.co_filename).parent == folder
    }
    classes = [kind.__name__ for kind in type(error).__mro__]
    return {"classes": classes, "message": str(error)[:600], "lines": sorted(lines)}


def run(program: Program, must_run: bool, folder: Path) -> dict[str, Any]:
    def execute() -> None:
        out = runpy.run_path(str(folder / MAIN))["out"]
        if must_run:
            jax.block_until_ready(out)
            jax.effects_barrier()

    write(program, folder)
    sys.path.insert(0, str(folder))
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            if must_run:
                execute()
            else:
                jax.eval_shape(execute)
    except Exception as error:
        return _describe(error, folder)
    finally:
        sys.path.remove(str(folder))
        sys.modules.pop(Path(LIBRARY).stem, None)
    return {}


def main() -> None:
    warnings.simplefilter("ignore")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_traceback_filtering", "off")
    # A callback that calls JAX can deadlock an asynchronous dispatch.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    with tempfile.TemporaryDirectory() as scratch:
        for index, line in enumerate(sys.stdin):
            faulthandler.dump_traceback_later(SECONDS_PER_PROGRAM, exit=True)
            program, must_run = json.loads(line)
            print(json.dumps(run(program, must_run, Path(scratch, str(index)))), flush=True)


if __name__ == "__main__":
    main()
