"""Imports JAX once, then forks a child of the verifier for each request on stdin.

Most of a real child's time goes into that import. Everything after it is the verifier's own code.
"""

import contextlib
import importlib
import json
import os
import runpy
import signal
import sys
import traceback

LIBRARIES = ("jax", "jax.experimental.pallas.tpu", "flax.linen", "flax.nnx", "equinox", "optax")


def be_child(request):
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    signal.alarm(request["seconds"])
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    runpy.run_path(os.path.join(os.environ["PYTHONPATH"].split(os.pathsep)[0], "sitecustomize.py"))
    exec(request["code"], {})


def serve():
    del sys.path[0]
    for name in LIBRARIES:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        try:
            be_child(json.loads(line))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


if __name__ == "__main__":
    serve()
