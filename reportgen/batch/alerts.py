"""Evaluate `fail_on` conditions, and persist alerts until a run has exited with status 3.

A report's pending alerts are in a separate file. It is written before the history record is
updated, and removed only after the alerts have been reported.
"""

import contextlib
import json
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from reportgen.batch.history import HistoryStore
from reportgen.batch.output_writer import OutputWriter
from reportgen.batch.records import HistoryRecord, to_json_values
from reportgen.config.conditions import NAMED_CONDITIONS, Threshold
from reportgen.document.snapshot import Snapshot, Timeline
from reportgen.errors import ReportError, format_suggestion
from reportgen.formatting import format_count, format_list
from reportgen.immutable import immutable

STALE_EVENT, REMOVED_EVENT = "stale", "gone"


@immutable
class Alert:
    """A `fail_on` condition that was met. It is stored by field name."""

    condition: str  # as written in `fail_on`
    message: str
    date: str
    # Distinguishes events, such as drift in different data. Empty for a state, such as a threshold.
    event: str = ""


def evaluate_alerts(
    fail_on: Sequence[str], record: HistoryRecord, previous: HistoryRecord, date: str
) -> list[Alert]:
    """Return an alert, dated `date`, for each condition in `fail_on` that `record` meets.

    Drift is an event: it alerts only if the data differ from those of the `previous` record. Drift
    from a fixed baseline is a state. A group that becomes stale alerts once.
    """
    alerts: list[Alert] = []
    if (snapshot := record.snapshot) is None:
        return alerts
    for condition in dict.fromkeys(fail_on):
        if condition == "drift":
            alerts += _iter_drift_alerts(record, previous, date)
        elif condition == "assumptions" and snapshot.concerns:
            message = f"The report card has a concern about {format_list(snapshot.concerns)}."
            alerts.append(Alert(condition, message, date))
        elif condition not in NAMED_CONDITIONS:
            alerts += (
                Alert(condition, text, date) for text in _check_threshold(condition, snapshot)
            )
    return alerts


def _iter_drift_alerts(
    record: HistoryRecord, previous: HistoryRecord, date: str
) -> Iterator[Alert]:
    is_fixed = record.tests is not None and record.tests.is_fixed
    if record.drift and (is_fixed or record.data != previous.data):
        yield Alert("drift", " ".join(record.findings), date, "" if is_fixed else record.data)
    timeline = record.snapshot.timeline if record.snapshot else None
    if timeline and timeline.stale_at and previous.snapshot and not previous.snapshot.is_stale:
        yield Alert("drift", describe_stale_group(timeline), date, STALE_EVENT)


def describe_stale_group(timeline: Timeline) -> str:
    """Return the message for a group whose `timeline` shows that its rows have stopped."""
    return (
        f"This group’s rows have stopped. Its last is for {timeline.last_time}, and other groups "
        f"go on to {timeline.stale_at}."
    )


def build_removed_group_alerts(
    fail_on: Sequence[str], previous: HistoryRecord, date: str
) -> list[Alert]:
    """Return a drift alert, dated `date`, for a group that is no longer in the data.

    There is none unless `fail_on` lists drift and the group's `previous` record has a snapshot.
    """
    if "drift" not in fail_on or previous.snapshot is None:
        return []
    last_size = (
        f"{format_count(previous.snapshot.rows_used, 'usable row')} on {previous.snapshot.date}"
    )
    message = f"This group has gone from the data. It had {last_size}."
    return [Alert("drift", message, date, REMOVED_EVENT)]


def _check_threshold(condition: str, snapshot: Snapshot) -> Iterator[str]:
    """Yield a message if `snapshot` meets the threshold `condition`, or its measure is NaN."""
    threshold = Threshold.parse(condition)
    if (value := snapshot.measures.get(threshold.metric)) is None:
        return
    if math.isnan(value):
        yield f"{threshold.metric} is undefined, so it cannot be checked."
    elif threshold.is_met_by(value):
        # Use enough digits that the rounded value still meets the threshold.
        digits = next(d for d in range(4, 18) if threshold.is_met_by(float(f"{value:.{d}g}")))
        rounded = float(f"{value:.{digits}g}")
        text = f"{rounded:,}".removesuffix(".0")
        yield f"{threshold.metric} is {text}."


def validate_threshold_measures(fail_on: Iterable[str], measures: Collection[str]) -> None:
    """Raise ReportError if a threshold in `fail_on` names a statistic that is not in `measures`.

    The available statistics depend on the model, so this can be checked only after the fit.
    """
    for name in (Threshold.parse(text).metric for text in fail_on if text not in NAMED_CONDITIONS):
        if name not in measures:
            hint = format_suggestion(name, measures, "numbers")
            if name.startswith("validation.") and "validation.n" not in measures:
                hint = "Add `validate`, such as `validate: {folds: 10}`."
            raise ReportError(f'this report has no "{name}" to check. {hint}', key=("fail_on",))


@immutable
class PendingAlertStore:
    """The file of one report's alerts that no run has reported yet."""

    history: HistoryStore
    fail_on: Sequence[str]
    date: str

    @property
    def path(self) -> Path:
        return self.history.path.with_suffix(".due")

    def add_alerts(self, alerts: Sequence[Alert]) -> tuple[Alert, ...]:
        """Store `alerts` and return all pending ones. An older alert's message gains its date."""
        if not self.fail_on:
            return ()
        stored = self._read_alerts()
        repeated = {(alert.condition, alert.event) for alert in alerts}
        older = [
            alert
            for alert in stored
            if alert.condition in self.fail_on and (alert.condition, alert.event) not in repeated
        ]
        if alerts and [*older, *alerts] != stored:
            content = json.dumps(to_json_values([*older, *alerts])).encode()
            # If the file cannot be written, this run still reports the alerts.
            with contextlib.suppress(ReportError), OutputWriter([self.history.root]) as writer:
                writer.write({}, state_files={self.path: content})
        dated = (replace(a, message=f"{a.message} This was found on {a.date}.") for a in older)
        return (*dated, *alerts)

    def _read_alerts(self) -> list[Alert]:
        try:
            stored = json.loads(self.path.read_bytes())
            return TypeAdapter(list[Alert]).validate_python(stored)
        except OSError:
            return []
        except (ValueError, RecursionError):
            message = "An alert from an earlier run is due, but its record is damaged."
            return [Alert(self.fail_on[0], message, self.date, "damaged")]
