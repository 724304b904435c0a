"""Recognise unmodified files that reportgen wrote, which it may overwrite.

Each output gets a marker: an empty file in `.reportgen/written/`, named by a hash of the output's
path and contents. The marker is created first, so a killed run leaves no output without one.
"""

import contextlib
import hashlib
import json
import logging
import os
from functools import cache
from io import BytesIO
from pathlib import Path

from reportgen.storage import normalize_path_key

STATE_DIRECTORY = ".reportgen"
_CORRUPT_RECORD_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
)
_WEASYPRINT_HEADER = b"%PDF-1.7\n%\xf0\x9f\x96\xa4\n"


def get_marker_path(root: Path, path: Path, sha256: str) -> Path:
    """Return the path of the marker for the file at `path` with the content hash `sha256`.

    It depends on the path relative to `root`, so the output directory can be moved.
    """
    name = os.fsencode(f"{normalize_path_key(path.relative_to(root).as_posix())} {sha256}")
    return root / STATE_DIRECTORY / "written" / hashlib.sha256(name).hexdigest()[:32]


def has_recorded_checksum(path: Path, sha256: str) -> bool:
    """Return whether a `.reportgen` in any ancestor of `path` records it with the hash `sha256`."""
    if any(os.path.lexists(get_marker_path(root, path, sha256)) for root in path.parents):
        return True
    return any((path, sha256) in _read_history_checksums(root) for root in path.parents)


@cache  # called for each file of a batch; a recorded checksum never becomes invalid
def _read_history_checksums(root: Path) -> set[tuple[Path, str]]:
    """Return the paths and hashes in the records under `root`; release 1.0.0 wrote no markers."""
    checksums = set()
    for record in (root / STATE_DIRECTORY).glob("*.json"):
        with contextlib.suppress(*_CORRUPT_RECORD_ERRORS):
            for files in json.loads(record.read_bytes())["outputs"].values():
                checksums |= {
                    (Path(os.path.normpath(root / name)), sha) for name, sha in files.items()
                }
    return checksums


def is_unmodified_report_pdf(path: Path) -> bool:
    """Return whether `path` is a PDF from reportgen that no editor has saved.

    An editor either appends a second %%EOF or rewrites the file with its own header.
    """
    if path.suffix.lower() != ".pdf":
        return False
    from pypdf import PdfReader

    from reportgen.document.report import CONFIG_ATTACHMENT, RESULTS_ATTACHMENT

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        content = path.read_bytes()
        is_original = (
            content.startswith(_WEASYPRINT_HEADER) and content.partition(b"%%EOF")[2] == b"\n"
        )
        attached = (
            set(PdfReader(BytesIO(content), strict=True).attachments) if is_original else set()
        )
    except Exception:  # a corrupt file can raise any exception in the parser
        return False
    return attached == {CONFIG_ATTACHMENT, RESULTS_ATTACHMENT}
