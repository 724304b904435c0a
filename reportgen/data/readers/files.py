"""Access to a data file's bytes: decompression within size limits, hashing and change detection."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Self

from reportgen.data import limits
from reportgen.data.types.inference_context import quote_values
from reportgen.errors import ReportError, find_closest_match
from reportgen.immutable import immutable

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ\0": "lzma"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml", "xl/workbook.xml"}
_DOCUMENTATION_SUFFIXES = (".md", ".pdf", ".html", ".doc", ".docx")


@immutable
class DataFile:
    """A possibly compressed file. `suffix`, `size` and `head` describe the decompressed content."""

    path: Path
    compressor: str = ""
    member: str = ""
    suffix: str = ""
    size: int = 0
    head: bytes = b""

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """Detect the compression of the file at `path` and check its decompressed size."""
        with translate_read_errors():
            compressed_size = path.stat().st_size
            with path.open("rb") as stream:
                head = stream.read(8)
        if head.startswith(b"BZh"):  # the fourth byte of bzip2's signature is the block size
            head = head[:3] + b"9" + head[4:]
        compressor = next(
            (name for signature, name in _COMPRESSORS.items() if head.startswith(signature)), ""
        )
        member = _find_data_member(path) if head.startswith(b"PK\x03\x04") else ""
        name = Path(member or (path.stem if compressor else path.name))
        with cls(path, compressor, member).open() as stream:
            head, size = stream.read(1024), compressed_size
            if compressor or member:
                size = len(head)
                while block := stream.read(limits.MIB):
                    size += len(block)
                    limits.check_compression_ratio(size, compressed_size)
                    limits.check_bytes(size, limits.MAX_FILE_BYTES)
        return cls(path, compressor, member, name.suffix.lower(), size, head)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the decompressed content as a binary stream."""
        with translate_read_errors(), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(self.member))
            elif self.compressor:
                stream = stack.enter_context(import_module(self.compressor).open(stream))
            yield stream

    def to_seekable(self) -> str | io.BytesIO:
        """Return the path or, for a compressed file, a buffer, for libraries that need to seek."""
        if not (self.compressor or self.member):
            return str(self.path)
        limits.check_bytes(self.size, limits.MAX_DOCUMENT_BYTES)
        with self.open() as stream:
            return io.BytesIO(stream.read())


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Convert I/O and decompression errors to `ReportError`."""
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise ReportError(
            f"The file cannot be read: {reason}. Check its integrity and its permissions."
        ) from None
    except Exception as error:
        # Match by name, because lzma is imported only for the files that need it.
        if type(error).__name__ != "LZMAError":
            raise
        raise ReportError("The compressed file is damaged. Get a new copy.") from None


@contextmanager
def translate_parse_errors(format_name: str) -> Iterator[None]:
    """Convert any error from the parser of `format_name` to `ReportError`.

    On a corrupt file a library can raise any exception, including a Rust panic.
    """
    try:
        yield
    except (ReportError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:
        reason = str(error).partition("\n")[0].rstrip(".")[:200] or type(error).__name__
        raise ReportError(
            f"The file cannot be read as {format_name}: {reason}. "
            "Save it again, without a password."
        ) from None


def _build_missing_file_error(path: Path) -> ReportError:
    siblings = (
        [p.name for p in path.parent.iterdir() if p.is_file()] if path.parent.is_dir() else []
    )
    closest = find_closest_match(path.name, sorted(siblings))
    fix = f'Did you mean "{closest}"?' if closest else "Paths are relative to the config file."
    return ReportError(f'The data file "{path}" was not found. {fix}')


def _find_data_member(path: Path) -> str:
    """Return the name of the only data file in a zip archive, or "" for a workbook."""
    with translate_read_errors(), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    if _WORKBOOK_PARTS & {entry.filename for entry in entries}:
        return ""
    files = [
        entry
        for entry in entries
        if not entry.is_dir()
        and not any(p.startswith((".", "__MACOSX")) for p in PurePosixPath(entry.filename).parts)
        and not entry.filename.lower().endswith(_DOCUMENTATION_SUFFIXES)
        and not PurePosixPath(entry.filename).name.lower().startswith(("readme", "licen"))
    ]
    if len(files) != 1:
        description = quote_values(entry.filename for entry in files) or "no data file"
        raise ReportError(
            f"The archive holds {description}. Unpack it, and name the one data file."
        )
    if files[0].flag_bits & 1:
        raise ReportError("The archive needs a password. Unpack it, and name the data file.")
    return files[0].filename


class FileVersion:
    """A file's state when it was first opened. A large file is hashed concurrently with parsing."""

    def __init__(self, path: Path, pool: ThreadPoolExecutor) -> None:
        self.path = path
        with translate_read_errors():
            if not path.is_file():
                raise _build_missing_file_error(path)
            self._state = self._read_state()
            limits.check_bytes(size := path.stat().st_size, limits.MAX_FILE_BYTES)
        self._sha256 = (
            pool.submit(self._compute_digest).result if size > limits.MIB else self._compute_digest
        )

    def _read_state(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _compute_digest(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def get_sha256(self) -> str:
        """Return the SHA-256 hex digest of the file as stored, before any decompression."""
        with self.ensure_unchanged(), translate_read_errors():
            return self._sha256()

    @contextmanager
    def ensure_unchanged(self) -> Iterator[None]:
        """Raise on exit if the file has changed.

        A concurrent write can cause any parse error, so this error replaces any other.
        """
        try:
            yield
        finally:
            if self._read_state() != self._state:
                problem = "The file changed while it was being read. Run again once it is saved."
                raise ReportError(problem, self.path.name) from None
