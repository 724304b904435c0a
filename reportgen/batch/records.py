"""A report's history record and its JSON format.

Fields are stored by name, so one may be added, with a default, but never renamed. Format 2 has a
checksum that detects any corruption. Format 1 has only the fields in `_FORMAT_1_FIELDS`, which are
validated individually.
"""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import field, is_dataclass, replace
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter

from reportgen.config.report_key import ReportKey
from reportgen.document.snapshot import Measure, Snapshot
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.monitoring.records import Baseline, DriftResult, PreviousRun

FORMAT_VERSION = 2
_FORMAT_1_FIELDS = (
    "fingerprint",
    "outputs",
    "model",
    "data",
    "snapshot",
    "earlier",
    "judged",
    "drift",
)
_MAX_TREND_POINTS = 12


def _validate_file_name(name: str) -> str:
    if b"\0" in name.encode(errors="surrogateescape") or len(name) > 4_000:
        raise ValueError("a file name must have no NUL byte and at most 4,000 characters")
    return name


@immutable
class TrendPoint:
    """One run in a report's trend."""

    date: str
    rows_used: int
    fit: Measure
    s: Measure
    drift: bool = False
    mean_error: Measure | None = None  # of the baseline on the run's new rows, in units of S

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, drift: bool = False) -> "TrendPoint":
        """Return the point for `snapshot`; `drift` says whether that run detected drift."""
        fit = snapshot.get_measure(snapshot.fit_measure_name)
        return cls(snapshot.date, snapshot.rows_used, fit, snapshot.s, drift)


@immutable
class RemovedReport:
    """The key of a report whose group was removed from the data, and the date of detection."""

    part: ReportKey
    since: str


@immutable
class HistoryRecord:
    """The stored state of a report, of a config's manifest, or of an index."""

    fingerprint: str = ""  # the hash of all that the outputs depend on
    # For each output, the SHA-256 of it and of its side files, by path from the record's root.
    outputs: Mapping[str, Mapping[Annotated[str, AfterValidator(_validate_file_name)], str]] = (
        field(default_factory=dict)
    )
    model: str = ""  # the hash of the model's settings; in a manifest, of `by` and `where`
    data: str = ""  # the SHA-256 of the data
    snapshot: Snapshot | None = None
    earlier: Snapshot | None = None  # of the last run on different data
    judged: bool = False  # whether `snapshot` has the assumption checks' verdicts
    drift: bool = False
    tests: DriftResult | None = None  # the model of `earlier`, tested on these data
    findings: tuple[str, ...] = ()  # sentences that describe the drift
    baseline: Baseline | None = None
    trend: tuple[TrendPoint, ...] = ()  # the last runs on different data, oldest first
    parts: tuple[ReportKey, ...] = ()  # in a manifest: the config's current reports
    gone: tuple[RemovedReport, ...] = ()  # in a manifest: the groups removed from the data
    damaged: bool = field(default=False, compare=False)  # the file was corrupt; not stored

    def get_previous_run(self, model_hash: str, data_hash: str) -> PreviousRun | None:
        """Return the last run, if any, with `model_hash` and data other than `data_hash`."""
        same_data = self.data == data_hash
        snapshot = self.earlier if same_data else self.snapshot
        if self.model != model_hash or snapshot is None:
            return None
        return PreviousRun(snapshot, self.baseline, same_data, self.tests if same_data else None)

    def extend_trend(self, record: "HistoryRecord") -> tuple[TrendPoint, ...]:
        """Return the trend including the next run's `record`. A changed model restarts it."""
        if record.snapshot is None:
            return ()
        points = self.trend if self.model == record.model else ()
        point = TrendPoint.from_snapshot(record.snapshot, record.drift)
        if record.tests and record.tests.mean_test:
            point = replace(point, mean_error=record.tests.mean_test.size)
        if points and self.data == record.data:
            return (*points[:-1], replace(point, date=points[-1].date))
        return (*points, point)[-_MAX_TREND_POINTS:]


def serialize_record(record: HistoryRecord) -> bytes:
    """Return `record` as JSON, with its format version and checksum."""
    stored = to_json_values(record)
    del stored["damaged"]
    return json.dumps(
        {"format_version": FORMAT_VERSION, "sha256": compute_digest(stored), **stored}
    ).encode()


def parse_record(content: bytes) -> HistoryRecord:
    """Parse the JSON `content`. A corrupt record is returned empty, with `damaged` set.

    Raise ReportError if its format is newer than this version supports.
    """
    try:
        stored = dict(json.loads(content))
        version = stored.pop("format_version")
        if type(version) is int and version > FORMAT_VERSION:
            raise ReportError(
                f"this history has format {version}, from a newer reportgen. "
                "Upgrade, or use another output directory."
            )
        if version == 1:
            return _parse_format_1(stored)
        if stored.pop("sha256") == compute_digest(stored):
            return _get_record_adapter().validate_python(stored)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    return HistoryRecord(damaged=True)


def _parse_format_1(stored: dict[str, Any]) -> HistoryRecord:
    parts = [{"levels": [group]} for group in stored.get("groups", ())]
    fields = {name: stored[name] for name in _FORMAT_1_FIELDS if name in stored}
    record = _get_record_adapter().validate_python(fields | {"parts": parts})
    snapshots = filter(None, (record.earlier, record.snapshot))
    return replace(record, trend=tuple(map(TrendPoint.from_snapshot, snapshots)))


@cache
def _get_record_adapter() -> TypeAdapter[HistoryRecord]:
    return TypeAdapter(HistoryRecord)


def compute_digest(*values: object) -> str:
    """Return the SHA-256 of `values` as JSON, or of the bytes if that is the only value."""
    if len(values) == 1 and isinstance(values[0], bytes):
        return hashlib.sha256(values[0]).hexdigest()
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def to_json_values(value: Any) -> Any:
    """Convert `value` recursively to JSON types, with None for NaN and infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, list | tuple):
        return list(map(to_json_values, value))
    items = vars(value) if is_dataclass(value) else value
    return {key: to_json_values(item) for key, item in items.items()}
