"""Bytes to text, by the function that Python's import system uses."""

from __future__ import annotations

import io
import tokenize
from importlib.util import decode_source

from jaxstatic_lint.syntax.errors import TextError

_ADVICE = "save the file as UTF-8"


def declared_encoding(content: bytes) -> str:
    """The codec in which `decode` reads a Python file, after any BOM. Raises `ValueError`."""
    try:
        return tokenize.detect_encoding(io.BytesIO(content).readline)[0].removesuffix("-sig")
    except SyntaxError as error:
        raise ValueError(error.msg) from error


def decode(content: bytes | str, encoding: str | None = None) -> str:
    """The text, without a BOM and with `\\n` line ends. With no `encoding`, the coding line decides."""
    try:
        if isinstance(content, bytes):
            content = content.decode(encoding) if encoding else decode_source(content)
    except UnicodeDecodeError as error:
        before = normalise_line_ends(error.object[: error.start].decode(errors="replace"))
        reason = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding}; {_ADVICE}"
        raise TextError.at(reason, before, len(before)) from error
    except (SyntaxError, LookupError, ValueError) as error:
        raise TextError(f"the file cannot be decoded ({error}); {_ADVICE}") from error
    return normalise_line_ends(content.removeprefix("\ufeff"))


def normalise_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
