"""Reading of a text file as UTF-8 blocks that end at row boundaries."""

import codecs
import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain
from typing import IO, AnyStr, Self

from reportgen.data import limits
from reportgen.data.readers.files import DataFile
from reportgen.data.types.inference_context import quote_values
from reportgen.decoding import detect_encoding
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_ENCODING_HINT = "Save it as UTF-8, or set encoding under data, such as cp1251 or utf-16-le."


@immutable
class TextFile:
    """A text file, read up to `last_line`. `notice` is set if the encoding is a guess."""

    file: DataFile
    encoding: str
    notice: str = ""
    last_line: int | None = None

    @classmethod
    def from_file(cls, file: DataFile, encoding: str | None) -> Self:
        """Validate `encoding` or, if it is None, detect the encoding of `file`."""
        if encoding:
            try:
                "a".encode(encoding)
            except (LookupError, ValueError):
                raise ReportError(
                    f"{quote_values([encoding])} is not an encoding. {_ENCODING_HINT}"
                ) from None
            return cls(file, encoding)
        match = detect_encoding(_read_encoding_sample(file))
        if match is None:
            raise ReportError(f"The file is not text in a usual encoding. {_ENCODING_HINT}")
        if match.encoding != "cp1252":
            return cls(file, match.encoding)
        notice = (
            "The file was read as Windows-1252 text. If any letters look wrong, set encoding "
            "under data."
        )
        return cls(file, match.encoding, notice)

    @contextmanager
    def translate_decode_errors(self) -> Iterator[None]:
        """Convert `UnicodeError` to `ReportError`."""
        try:
            yield
        except UnicodeError:
            raise ReportError(
                f"Part of the file is not {self.encoding} text. {_ENCODING_HINT}"
            ) from None

    def iter_blocks(self, quote: str = "") -> Generator[bytes]:
        """Yield UTF-8 blocks that end at a line break outside any cell enclosed in `quote`."""
        head = self.file.head
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8" and b"\n" in head
        with self.file.open() as stream, self.translate_decode_errors():
            if is_utf8:
                blocks = _iter_blocks(stream, quote.encode())
            else:
                text = io.TextIOWrapper(stream, self.encoding)
                blocks = (block.encode() for block in _iter_blocks(text, quote))
            first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
            if first.count(b"\0", 0, 1024) > 2:
                raise ReportError(f"The file is neither text nor a known format. {_ENCODING_HINT}")
            blocks = chain([first], blocks)
            yield from (
                _limit_lines(self.last_line, blocks, quote.encode()) if self.last_line else blocks
            )


def _limit_lines(line_count: int, blocks: Iterator[bytes], quote: bytes) -> Iterator[bytes]:
    for block in blocks:
        if len(lines := block.splitlines(keepends=True)) >= line_count:
            # The last row may have a cell that spans lines.
            quote_counts = accumulate(line.count(quote) for line in lines)
            row_ends = (
                line_number
                for line_number, quote_count in enumerate(quote_counts, 1)
                if line_number >= line_count and not quote_count % 2
            )
            yield b"".join(lines[: next(row_ends, line_count) if quote else line_count])
            return
        line_count -= len(lines)
        yield block


def _read_encoding_sample(file: DataFile) -> bytes:
    """Return the first block of `file` that is not ASCII, since ASCII identifies no encoding."""
    with file.open() as stream:
        while block := stream.read(limits.MIB // 4):
            if not block.isascii():
                block += stream.readline(limits.MAX_LINE_BYTES)
                # A line of UTF-16 can end in half a character.
                return block + stream.read(len(block) % 2 if b"\0" in block else 0)
    return b""


def _iter_blocks(stream: IO[AnyStr], quote: AnyStr) -> Iterator[AnyStr]:
    while block := _read_block(stream):
        parts = [block]
        if quote and quote in block:
            # An odd count means that the block ends inside a quoted cell, or has an unpaired quote.
            quote_count, length = block.count(quote), 0
            while (
                quote_count % 2 and length < limits.MAX_LINE_BYTES and (line := _read_line(stream))
            ):
                parts.append(line)
                quote_count, length = quote_count + line.count(quote), length + len(line)
        yield block[:0].join(parts)


def _read_block(stream: IO[AnyStr]) -> AnyStr:
    if not isinstance(stream, io.BufferedReader):
        return stream.read(limits.BLOCK_BYTES) + _read_line(stream)
    # Seeking ahead to the end of the line avoids a copy of the block.
    start = stream.tell()
    stream.seek(start + limits.BLOCK_BYTES)
    length = limits.BLOCK_BYTES + len(_read_line(stream))
    stream.seek(start)
    return stream.read(length)


def _read_line(stream: IO[AnyStr]) -> AnyStr:
    line = stream.readline(limits.MAX_LINE_BYTES)
    if len(line) == limits.MAX_LINE_BYTES:
        raise ReportError(
            f"A line is longer than the limit of {limits.MAX_LINE_BYTES // limits.MIB} MiB. "
            "Check that the file is a table with one row on each line."
        )
    return line
