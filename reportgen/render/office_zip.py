"""Reproducible zip archives for Word and Excel files, whose members have timestamps."""

from collections.abc import Iterable
from datetime import datetime
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

# The range of the zip format's timestamps.
_MIN_TIMESTAMP = (1980, 1, 1, 0, 0, 0)
_MAX_TIMESTAMP = (2107, 12, 31, 0, 0, 0)
_LARGE_MEMBER_BYTES = 2**20


def set_zip_timestamps(archive: BytesIO, created: datetime) -> bytes:
    """Rebuild `archive` with every member's timestamp set to `created`, for reproducible bytes."""
    with ZipFile(archive) as source:
        return build_zip(((name, source.read(name)) for name in source.namelist()), created)


def build_zip(members: Iterable[tuple[str, bytes]], created: datetime) -> bytes:
    """Build a zip archive of `members`, (name, contents) pairs, with the timestamp `created`."""
    timestamp = min(max(created.timetuple()[:6], _MIN_TIMESTAMP), _MAX_TIMESTAMP)
    result = BytesIO()
    with ZipFile(result, "w") as archive:
        for name, contents in members:
            level = 1 if len(contents) > _LARGE_MEMBER_BYTES else 6
            archive.writestr(ZipInfo(name, timestamp), contents, ZIP_DEFLATED, level)
    return result.getvalue()
