"""An argument parser whose errors are one line."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from jaxstatic_lint.project.errors import UsageError, nearest


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        # With a fixed width argparse does not import `shutil`, which a warm run would feel.
        formatter = partial(argparse.HelpFormatter, width=80, max_help_position=28)
        super().__init__(
            f"jaxstatic-lint {command}",
            description=description,
            epilog=epilog,
            formatter_class=formatter,
            allow_abbrev=False,
        )

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        """Options may stand between the positional arguments. Raises `UsageError`."""
        parse = self.parse_known_args if "--" in argv else self.parse_known_intermixed_args
        arguments, unknown = parse(argv)
        if unknown:
            word = unknown[0].partition("=")[0]
            match = nearest(word, self._option_string_actions) if word.startswith("-") else None
            advice = f"did you mean {match}?" if match else f"see `{self.prog} --help`"
            raise UsageError(f"unknown argument {word}; {advice}")
        return arguments

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)
