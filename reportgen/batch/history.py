"""Read and write each report's history record, in `.reportgen/` beside its outputs."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from reportgen.batch.output_checksums import STATE_DIRECTORY
from reportgen.batch.output_writer import OutputWriter
from reportgen.batch.records import HistoryRecord, compute_digest, parse_record, serialize_record
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.rendering import Outputs
from reportgen.storage import BackupFile, hash_file


@immutable
class HistoryStore:
    """The file of one history record. `root` is the output directory that holds `.reportgen`."""

    root: Path
    key: str

    @property
    def path(self) -> Path:
        return self.root / STATE_DIRECTORY / f"{self.key}.json"

    def read(self) -> HistoryRecord:
        """Return the record. An absent or corrupt one is empty, so its report is regenerated."""
        try:
            return parse_record(self.path.read_bytes())
        except OSError:
            return HistoryRecord()
        except ReportError as error:
            raise error.with_location(str(self.path), None) from None

    def to_relative_name(self, path: Path) -> str:
        """Return `path` as a POSIX string relative to `root`, or absolute if on another drive."""
        same_drive = path.drive == self.root.drive
        return Path(os.path.relpath(path, self.root)).as_posix() if same_drive else path.as_posix()

    def are_outputs_intact(self, record: HistoryRecord, targets: Iterable[Path]) -> bool:
        """Return whether all files of `targets` exist and have the hashes in `record`."""
        recorded = [record.outputs.get(self.to_relative_name(target)) for target in targets]
        return all(
            files and all(hash_file(self.root / name) == sha for name, sha in files.items())
            for files in recorded
        )

    def list_targets(self, record: HistoryRecord) -> list[Path]:
        """Return the output paths in `record`."""
        return [Path(os.path.normpath(self.root / name)) for name in record.outputs]

    def list_target_files(self, record: HistoryRecord, target: Path) -> list[Path]:
        """Return the files that `record` lists for `target`, side files included."""
        names = record.outputs.get(self.to_relative_name(target), ())
        return [Path(os.path.normpath(self.root / name)) for name in names]

    def commit(
        self, record: HistoryRecord, outputs: Outputs, roots: Iterable[Path]
    ) -> list[BackupFile]:
        """Write `outputs`, then `record` with their hashes, holding the locks of `roots` too.

        Return the backups of user-modified files.
        """
        hashes = {
            self.to_relative_name(target): {
                self.to_relative_name(p): compute_digest(data) for p, data in files.items()
            }
            for target, files in outputs.items()
        }
        with OutputWriter([self.root, *roots]) as writer:
            previous = self.read()
            still_valid = previous.outputs if previous.fingerprint == record.fingerprint else {}
            still_valid = {
                name: file_hashes
                for name, file_hashes in still_valid.items()
                if any(os.path.lexists(self.root / f) for f in file_hashes)
            }
            content = serialize_record(replace(record, outputs=still_valid | hashes))
            recorded_hashes = {
                Path(os.path.normpath(self.root / name)): sha256
                for files in previous.outputs.values()
                for name, sha256 in files.items()
            }
            return writer.write(outputs, recorded_hashes, {self.path: content})


def compute_fingerprint(
    settings_hash: str, data_sha256: str, new_rows_sha256: str | None = None
) -> str:
    """Return the hash of all that a report's outputs depend on.

    That is `settings_hash`, `data_sha256` and, for prediction or test data, `new_rows_sha256`.
    """
    return compute_digest(settings_hash, data_sha256, new_rows_sha256)
