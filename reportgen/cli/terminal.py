"""Terminal output. Control characters are replaced, since text can come from untrusted files."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from reportgen.document.summary import format_table

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_message(text: str = "") -> None:
    """Print `text` to stdout."""
    _print_sanitized(text, sys.stdout)


def print_error(text: str) -> None:
    """Print `text` to stderr."""
    _print_sanitized(text, sys.stderr)


def print_table(rows: Sequence[Sequence[str]], left_aligned_count: int = 1) -> None:
    """Print `rows` with the first `left_aligned_count` columns left-aligned, and the rest right."""
    for line in format_table(rows, left_aligned_count):
        print_message(line)


def format_path(path: Path) -> str:
    """Return `path` as text, relative to the working directory if it is inside it."""
    working_directory = Path(os.path.realpath("."))
    return str(
        path.relative_to(working_directory) if path.is_relative_to(working_directory) else path
    )


def _print_sanitized(text: str, stream: TextIO | None) -> None:
    if stream is None:  # it was closed when the command started
        return
    encoding = stream.encoding or "utf-8"
    sanitized = _CONTROL_CHARACTERS.sub("?", text).replace("−", "-")
    sanitized = sanitized.encode(encoding, "replace").decode(encoding)
    try:
        print(sanitized, file=stream, flush=True)
    except OSError:
        # A closed pipe or a full disk must not stop the reports. The text stays in the buffer, so
        # without this redirection the flush before a fork would raise the error again.
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), stream.fileno())
