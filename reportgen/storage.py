"""Atomic multi-file writes that never overwrite an input or a file that the user edited."""

import contextlib
import hashlib
import itertools
import os
import secrets
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from reportgen.config.paths import is_glob_pattern, matches_file
from reportgen.errors import ReportError
from reportgen.immutable import immutable

PARTIAL_SUFFIX = ".partial"
_MAX_STEM_BYTES = 220  # leaves space for the date suffix in a 255-byte file name


@immutable
class BackupFile:
    """A user's file that was at the output `path` and has been renamed to `backup_path`."""

    path: Path
    backup_path: Path

    def __str__(self) -> str:
        return (
            f"{self.path}: the file that was here had been changed, or was not known to be "
            f"reportgen's. It is kept as {self.backup_path.name}."
        )


def write_atomically(
    files: Mapping[Path, bytes],
    is_replaceable: Callable[[Path], bool] = lambda _: False,
    get_staging_directory: Callable[[Path], Path] = lambda path: path.parent,
) -> list[BackupFile]:
    """Stage all `files` before replacing any, and roll back the replacements if one fails.

    An existing file for which `is_replaceable` is false is renamed with a date suffix; these
    backups are returned. `get_staging_directory` must return a directory on the same file system as
    its argument.
    """
    backups, path = [], Path()
    try:
        with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as rollback:

            def make_temporary_path(path: Path) -> Path:
                name = get_staging_directory(path) / f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}"
                cleanup.callback(_call_ignoring_os_error, name.unlink)
                return name

            staged = {}
            for path, content in files.items():
                staged[path] = make_temporary_path(path)
                _stage_file(content, staged[path], path)
            for path, staged_path in staged.items():
                if not os.path.lexists(path):
                    staged_path.replace(path)
                    rollback.callback(_call_ignoring_os_error, path.unlink)
                elif is_replaceable(path):
                    _create_backup(path, backup := make_temporary_path(path))
                    staged_path.replace(path)
                    rollback.callback(_call_ignoring_os_error, partial(backup.replace, path))
                else:
                    backup = path.rename(_choose_backup_path(path))
                    rollback.callback(_call_ignoring_os_error, partial(backup.replace, path))
                    staged_path.replace(path)
                    backups.append(BackupFile(path, backup))
            rollback.pop_all()
    except OSError as error:
        raise build_write_error(path, error) from None
    return backups


def _stage_file(content: bytes, temporary: Path, path: Path) -> None:
    if path.is_dir():
        raise ReportError("this is a directory. Set `output` to a file path.", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with temporary.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    with contextlib.suppress(OSError):
        shutil.copymode(path, temporary)


def _create_backup(path: Path, backup: Path) -> None:
    try:
        os.link(path, backup)
    except OSError:  # FAT file systems and many network drives have no hard links
        shutil.copyfile(path, backup)


def _choose_backup_path(path: Path) -> Path:
    stem = os.fsencode(path.stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
    counters = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    candidates = (path.with_stem(f"{stem}.kept-{date.today()}{counter}") for counter in counters)
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


def _call_ignoring_os_error(function: Callable[[], object]) -> None:
    with contextlib.suppress(OSError):
        function()


def build_write_error(path: Path, error: OSError) -> ReportError:
    """Convert `error`, raised while writing `path`, to a user-facing error."""
    return ReportError(
        f"cannot write here: {error.strerror}. Close Word or any other program that has the file "
        "open, check the space and the permissions, or choose another `output`.",
        str(path),
    )


class ProtectedInputs:
    """Input files, identified by inode so that no link or equivalent path can overwrite them."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        paths = list(inputs)
        self._identities = set(filter(None, map(_get_file_identity, paths)))
        self._patterns = [path for path in paths if is_glob_pattern(path) or os.path.isdir(path)]

    def check(self, outputs: Iterable[Path]) -> None:
        """Raise if a path in `outputs` is an input, or matches an input pattern or directory."""
        for path in outputs:
            if _get_file_identity(path) in self._identities:
                raise ReportError(
                    "this file is an input, and is never overwritten. Choose another output.",
                    str(path),
                )
            if pattern := next((p for p in self._patterns if matches_file(p, path)), None):
                raise ReportError(
                    f'"{pattern.name}" would read this output as data. Choose another output path.',
                    str(path),
                )


def _get_file_identity(path: Path) -> tuple[int, int] | str | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    # Some network drives report inode 0 for every file.
    return (status.st_dev, status.st_ino) if status.st_ino else normalize_path_key(path.resolve())


def normalize_path_key(path: Path | str) -> str:
    """Return a key for `path` that ignores case and Unicode normalization, as macOS does.

    Paths with equal keys may be the same file on macOS or Windows.
    """
    return unicodedata.normalize("NFC", str(path)).casefold()


def hash_file(path: Path) -> str | None:
    """Return the SHA-256 hex digest of the file at `path`, or None if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def get_report_time() -> datetime:
    """Return the local time, or SOURCE_DATE_EPOCH if it is set, for reproducible output."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    if not epoch:
        return datetime.now().astimezone().replace(microsecond=0)
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except (ValueError, OverflowError, OSError):
        raise ReportError("expected integer seconds since 1970.", "SOURCE_DATE_EPOCH") from None
