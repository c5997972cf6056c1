"""Runs the `jaxstatic-lint` command: this environment's own copy if it has one, or else the extension's."""

import importlib.util
import os
import sys
import sysconfig

BUNDLE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "dist", "python")


def main() -> int:
    version = "{}.{}".format(*sys.version_info)
    libraries = os.path.join(BUNDLE, version)
    if os.path.isdir(libraries) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
        # First, because the environment may hold a pygls or a LibCST that is too old.
        sys.path.insert(0, libraries)
        sys.path.append(os.path.join(BUNDLE, "server"))
    package = importlib.util.find_spec("jaxstatic_lint")
    if package is None or importlib.util.find_spec("pygls") is None:
        sys.exit("the extension has no libraries for this build of Python " + version)
    if sys.argv[1:] == ["server"]:
        print("Running", package.origin, "on", sys.executable, file=sys.stderr)

    from jaxstatic_lint.frontends import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
