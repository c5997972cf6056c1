"""Bytes to text, as the interpreter reads a script."""

from __future__ import annotations

import codecs
import re

from jaxstatic_lint.syntax.errors import TextError

# PEP 263. `tokenize.detect_encoding` differs from the interpreter on lone CRs and on accents in these lines.
_CODING_LINE = re.compile(
    rb"(?:[ \t\f]*+(?:#[^\r\n]*+)?(?:\r\n?|\n))??[ \t\f]*+#[^\r\n]*?coding[:=][ \t]*+([-\w.]+)"
)
_EDITOR_SUFFIX = re.compile(r"^(utf-8|latin-1|iso-8859-1|iso-latin-1)-.*")
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def declared_encoding(content: bytes) -> str:
    """The codec that a Python file's coding line names, or UTF-8."""
    match = _CODING_LINE.match(content.removeprefix(codecs.BOM_UTF8))
    if match is None:
        return "utf-8"
    name = match[1].decode()
    try:
        encoding = codecs.lookup(_EDITOR_SUFFIX.sub(r"\1", name.lower().replace("_", "-"))).name
        is_usable = b"#\n".decode(encoding) == "#\n"
    except (LookupError, ValueError):
        is_usable = False
    row = len(match[0].splitlines())
    if not is_usable:
        raise TextError(f"the coding line names `{name}`, which is not an encoding of Python source", row)
    if content.startswith(codecs.BOM_UTF8) and not encoding.startswith("utf-8"):
        raise TextError(
            f"the file starts with a UTF-8 byte order mark, but its coding line says `{name}`", row
        )
    return encoding.removesuffix("-sig")


def decode(content: bytes | str, encoding: str | None = None) -> str:
    """The text, without a BOM and with `\\n` line ends. With no `encoding`, the coding line decides."""
    if isinstance(content, str):
        return normalise_line_ends(content.removeprefix("\ufeff"))
    if content.startswith(_WIDE_BOMS):
        raise TextError("the file is in UTF-16 or UTF-32, which Python cannot read; save it as UTF-8")
    encoding = encoding or declared_encoding(content)
    content = content.removeprefix(codecs.BOM_UTF8)
    try:
        return normalise_line_ends(content.decode(encoding))
    except UnicodeDecodeError as error:
        if b"\0" in content:
            raise TextError("the file is binary, not text") from error
        before = normalise_line_ends(content[: error.start].decode(encoding, "replace"))
        reason = f"byte 0x{content[error.start]:02x} is not valid {encoding}; save the file as UTF-8"
        raise TextError.at(reason, before, len(before)) from error
    except ValueError as error:
        raise TextError(f"the file is not valid {encoding}") from error


def normalise_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
