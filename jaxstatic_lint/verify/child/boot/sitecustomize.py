"""Python imports this at start-up, because the verifier puts its folder on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

PACKAGE = "_jaxstatic_verify"
HERE = os.path.dirname(os.path.abspath(__file__))


def _load(name: str, folders: "list[str]", known_as: str) -> None:
    found = importlib.machinery.PathFinder.find_spec(name, folders)
    spec = found and importlib.util.spec_from_file_location(known_as, found.origin)
    if spec and spec.loader:
        module = sys.modules[known_as] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
# A user's command may start any Python, also one that is too old for us.
if sys.version_info[:2] > (3, 9) and os.path.isfile(os.environ.get("JAXSTATIC_VERIFY_PLAN", "")):
    _load("child", [os.path.dirname(os.path.dirname(HERE))], PACKAGE)
    importlib.import_module(PACKAGE + ".watcher").start(os.environ["JAXSTATIC_VERIFY_PLAN"])
# The environment's own, which this file hides.
_load("sitecustomize", sys.path, "sitecustomize")
