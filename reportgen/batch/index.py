"""Write a batch's index: choose its paths, build its JSON, and skip it if it is up to date."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from reportgen.batch.history import HistoryStore
from reportgen.batch.outcomes import ReportOutcome
from reportgen.batch.records import HistoryRecord, compute_digest, to_json_values
from reportgen.errors import ReportError
from reportgen.rendering import Renderer, RenderResult, render_all
from reportgen.storage import BackupFile, ProtectedInputs, normalize_path_key
from reportgen.version import VERSION

FORMAT_VERSION = 1
_STEMS = ("index", "reportgen-index")
_JSON_MARKER, _PAGE_MARKER = b'"reportgen_index"', b'<meta name="generator" content="reportgen'


def write_index(
    outcomes: Sequence[ReportOutcome],
    roots: Sequence[Path],
    created: datetime,
    protected: ProtectedInputs,
    starmap: Callable[[Renderer, Sequence[Any]], Iterable[RenderResult]],
) -> tuple[Path, list[BackupFile]]:
    """Write the HTML, JSON and Excel index of `outcomes`, dated `created`, unless it is up to date.

    Its directory is chosen from the output `roots`, and no file in `protected` is replaced.
    `starmap` runs the rendering, possibly in workers. Return the page's path and the backups of
    user-modified files.
    """
    history = HistoryStore(_choose_index_directory(roots), "index")
    previous = history.read()
    used_paths = {normalize_path_key(path) for outcome in outcomes for path in outcome.outputs}
    page_path, json_path = _choose_index_paths(history, previous, used_paths)
    protected.check((page_path, json_path))
    workbook_path = _choose_workbook_path(page_path, previous, used_paths, protected)
    entries = [_build_json_entry(outcome, history) for outcome in outcomes]
    content = {"reportgen_index": True, "format_version": FORMAT_VERSION, "reports": entries}
    text = json.dumps(content, indent=2).encode() + b"\n"
    record = HistoryRecord(compute_digest(VERSION, compute_digest(text)))
    files = [page_path, json_path]
    if workbook_path:
        files.append(workbook_path)
    if previous.fingerprint == record.fingerprint and history.are_outputs_intact(previous, files):
        return page_path, []
    from reportgen.batch.index_page import build_index_report  # loads NumPy

    page_report = build_index_report(outcomes, history.to_relative_name, created, workbook_path)
    render_tasks = [(page_report, (page_path,))]
    if workbook_path:
        workbook_report = build_index_report(
            outcomes, history.to_relative_name, created, None, as_workbook=True
        )
        render_tasks.append((workbook_report, (workbook_path,)))
    outputs: dict[Path, Mapping[Path, bytes]] = {json_path: {json_path: text}}
    for rendered in starmap(render_all, render_tasks):
        outputs |= rendered.outputs
    return page_path, history.commit(record, outputs, [])


def has_index(root: Path) -> bool:
    """Return whether an earlier run wrote an index in `root`."""
    return bool(HistoryStore(root, "index").read().outputs)


def _choose_index_directory(roots: Sequence[Path]) -> Path:
    """Return the common directory of `roots` if it is writable and adjacent, else `roots[0]`."""
    if len({root.anchor for root in roots}) == 1:
        common = Path(os.path.commonpath(roots))
        is_adjacent = common in roots or all(root.parent == common for root in roots)
        if is_adjacent and common.parent != common and os.access(common, os.W_OK):
            return common
    return roots[0]


def _choose_index_paths(
    history: HistoryStore, previous: HistoryRecord, used_paths: Collection[str]
) -> tuple[Path, Path]:
    """Return the paths of the index's HTML and JSON, avoiding other files with those names."""
    for stem in _STEMS:
        page_path, json_path = (history.root / f"{stem}{suffix}" for suffix in (".html", ".json"))
        # An HTML report has the page marker too, but has no index JSON with the same stem.
        has_index_json = _contains_marker(json_path, _JSON_MARKER)
        is_index_page = _contains_marker(page_path, _PAGE_MARKER) and (
            has_index_json or page_path.name in previous.outputs
        )
        can_write_json = has_index_json or not os.path.lexists(json_path)
        can_write_page = is_index_page or not os.path.lexists(page_path)
        is_output = any(normalize_path_key(path) in used_paths for path in (page_path, json_path))
        if can_write_json and can_write_page and not is_output:
            return page_path, json_path
    raise ReportError(
        "another file has the index's name. Move or rename that file.", str(page_path)
    )


def _choose_workbook_path(
    page_path: Path,
    previous: HistoryRecord,
    used_paths: Collection[str],
    protected: ProtectedInputs,
) -> Path | None:
    """Return the index workbook's path; None if each candidate is in use or matches a data glob."""
    for stem in _STEMS:
        path = page_path.with_name(f"{stem}.xlsx")
        is_linked = _contains_marker(page_path, f'href="./{path.name}"'.encode())
        is_available = (
            stem != "index"
            or is_linked
            or path.name in previous.outputs
            or not os.path.lexists(path)
        )
        if is_available and normalize_path_key(path) not in used_paths:
            with contextlib.suppress(ReportError):
                protected.check([path])
                return path
    return None


def _contains_marker(path: Path, marker: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return marker in file.read(20_000)
    except OSError:
        return False


def _build_json_entry(outcome: ReportOutcome, history: HistoryStore) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": outcome.config.stem,
        "title": outcome.title or None,
        "response": outcome.response,
        "group": outcome.group,
        "outputs": [history.to_relative_name(path) for path in outcome.outputs],
        "error": outcome.error or None,
        "stale_since": outcome.stale_since or None,
        "drift": outcome.drift,
        "findings": outcome.findings,
        "alerts": outcome.alerts,
        "alert_messages": [alert.message for alert in outcome.due],
        "trend": outcome.trend,
    }
    if outcome.snapshot:
        entry |= {"n": outcome.snapshot.rows_used, **vars(outcome.snapshot)}
    return dict(to_json_values(entry))
