"""Reading and writing our own text files: settings, baselines and the cache."""

from __future__ import annotations

import codecs
import contextlib
import os


def decode(content: bytes, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 that Windows shells write, with any line ends."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8", errors)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_if_present(path: str, limit: int = 1 << 30) -> bytes | None:
    """None unless `path` is a regular file of at most `limit` bytes that can be read."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > limit:
            return None
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def replace_file(path: str, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
