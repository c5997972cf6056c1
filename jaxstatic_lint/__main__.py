import sys

from jaxstatic_lint.frontends.cli import main

if __name__ == "__main__":
    sys.exit(main())
