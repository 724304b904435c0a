"""Write output files atomically, for the command, a batch, its index and `Result.save`.

Files are staged in `.reportgen/` and renamed under a file lock, which the operating system releases
if its holder dies.
"""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from reportgen.batch.output_checksums import (
    STATE_DIRECTORY,
    get_marker_path,
    has_recorded_checksum,
    is_unmodified_report_pdf,
)
from reportgen.errors import ReportError
from reportgen.rendering import Outputs
from reportgen.storage import BackupFile, build_write_error, hash_file, write_atomically


class OutputWriter:
    """A context manager that locks each of `roots`, the directories that hold a `.reportgen`."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._roots = sorted(set(roots), key=lambda root: (-len(root.parts), root))

    def __enter__(self) -> "OutputWriter":
        from filelock import FileLock  # slow to import, and an up-to-date run takes no lock

        with contextlib.ExitStack() as locks:
            for root in self._roots:
                with _translate_write_errors(root):
                    _get_staging_directory(root).mkdir(parents=True, exist_ok=True)
                    locks.enter_context(FileLock(root / STATE_DIRECTORY / "lock"))
            self._locks = locks.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._locks.close()

    def write(
        self,
        outputs: Outputs,
        recorded_hashes: Mapping[Path, str] = {},
        state_files: Mapping[Path, bytes] = {},
    ) -> list[BackupFile]:
        """Write `outputs`, then `state_files`, and return the backups of user-modified files.

        `recorded_hashes` has each output's SHA-256 from the report's history. `state_files`, such
        as the next history record, are always overwritten.
        """
        # Write side files first, so that a main file never refers to a missing one.
        contents = {path: data for files in outputs.values() for path, data in files.items()}
        contents = dict(sorted(contents.items(), key=lambda item: item[0] in outputs))
        hashes = {path: hashlib.sha256(data).hexdigest() for path, data in contents.items()}
        replaced: dict[Path, str] = {}

        def is_replaceable(path: Path) -> bool:
            if path in state_files:
                return True
            existing_hash = None if path.is_symlink() else hash_file(path)
            if existing_hash is None or existing_hash == hashes[path]:
                return existing_hash is not None
            replaced[path] = existing_hash
            return (
                existing_hash == recorded_hashes.get(path)
                or has_recorded_checksum(path, existing_hash)
                or (path not in recorded_hashes and is_unmodified_report_pdf(path))
            )

        def choose_staging_directory(path: Path) -> Path:
            return _get_staging_directory(root) if (root := self._find_root(path)) else path.parent

        for new_marker in self._iter_marker_paths(hashes):
            with _translate_write_errors(new_marker.parent):
                new_marker.parent.mkdir(exist_ok=True)
                if not new_marker.exists():  # touching another user's marker may be forbidden
                    new_marker.touch()
        backups = write_atomically(
            {**contents, **state_files}, is_replaceable, choose_staging_directory
        )
        for old_marker in self._iter_marker_paths(replaced):
            with contextlib.suppress(OSError):
                old_marker.unlink()
        return backups

    def _find_root(self, path: Path) -> Path | None:
        """Return the deepest root that contains `path`; None if a symlink leads elsewhere."""
        return next((root for root in self._roots if path.is_relative_to(root)), None)

    def _iter_marker_paths(self, hashes: Mapping[Path, str]) -> Iterator[Path]:
        for path, sha256 in hashes.items():
            if root := self._find_root(path):
                yield get_marker_path(root, path, sha256)


def remove_staged_files(roots: Iterable[Path]) -> None:
    """Delete the staged files that a killed run left under `roots`.

    A live run holds the lock while it stages, so its files are safe.
    """
    for root in roots:
        with contextlib.suppress(OSError, ReportError):
            if any(_get_staging_directory(root).iterdir()):
                with OutputWriter([root]):
                    for path in _get_staging_directory(root).iterdir():
                        path.unlink()


def _get_staging_directory(root: Path) -> Path:
    return root / STATE_DIRECTORY / "staging"


@contextlib.contextmanager
def _translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise build_write_error(directory, error) from None
