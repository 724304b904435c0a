"""The outcome of each report, and the result of a whole run."""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from reportgen.batch.alerts import Alert
from reportgen.batch.records import TrendPoint
from reportgen.document.snapshot import Snapshot
from reportgen.immutable import immutable
from reportgen.storage import BackupFile

Status = Literal["written", "up to date", "failed", "stale"]


@immutable
class ReportOutcome:
    """The status, outputs and alerts of one report. `reportgen.run` returns these."""

    config: Path
    group: str | None
    status: Status
    outputs: tuple[Path, ...] = ()
    snapshot: Snapshot | None = None
    error: str = ""
    drift: bool = False
    due: tuple[Alert, ...] = ()  # the pending alerts
    kept: tuple[BackupFile, ...] = ()  # user-modified files that were renamed, not overwritten
    figures: tuple[Path, ...] = ()  # the files of outputs with {figure}
    response: str | None = None  # set if the response is part of the report's key
    title: str = ""  # the config's title
    findings: tuple[str, ...] = ()  # sentences that describe the drift
    trend: tuple[TrendPoint, ...] = ()
    stale_since: str = ""  # the date when the report's group was first missing from the data

    @property
    def alerts(self) -> tuple[str, ...]:
        """The `fail_on` conditions that have a pending alert."""
        return tuple(dict.fromkeys(alert.condition for alert in self.due))

    def strip_directories(self, directories: Iterable[Path]) -> "ReportOutcome":
        """Return a copy with `directories` and their ancestors removed from the paths in `error`.

        An index may be shared, so it must not reveal local paths.
        """
        if not self.error:
            return self
        ancestors = {
            ancestor
            for directory in directories
            for ancestor in (directory, *directory.parents)
            if ancestor.name
        }
        # A worker on another operating system may use a different path separator.
        prefixes = {
            text for path in ancestors for text in (f"{path}{os.sep}", f"{path.as_posix()}/")
        }
        alternatives = "|".join(map(re.escape, sorted(prefixes, key=len, reverse=True)))
        return replace(self, error=re.sub(rf"(?<![\w/\\])(?:{alternatives})", "", self.error))

    @property
    def label(self) -> str:
        return f"{self.config.stem} [{self.report_name}]" if self.report_name else self.config.stem

    @property
    def report_name(self) -> str:
        return ": ".join(name for name in (self.response, self.group) if name is not None)


@immutable
class RunResult:
    """The outcomes of a run's reports, and its index."""

    outcomes: tuple[ReportOutcome, ...]
    index: Path | None = None
    index_error: str = ""
    stale: tuple[ReportOutcome, ...] = ()  # the last reports of groups removed from the data
    pending_alert_files: tuple[Path, ...] = ()

    @property
    def failures(self) -> list[ReportOutcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def exit_status(self) -> int:
        if self.failures or self.index_error:
            return 1
        return 3 if any(outcome.alerts for outcome in (*self.outcomes, *self.stale)) else 0

    def clear_pending_alerts(self) -> None:
        """Delete the pending-alert files if the exit status is 3.

        Call this last, so that alerts survive a killed or failed run.
        """
        if self.exit_status != 3:
            return
        for path in self.pending_alert_files:
            with contextlib.suppress(OSError):
                path.unlink()
