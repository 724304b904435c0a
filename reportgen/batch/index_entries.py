"""A report's status and problems, as the index states them."""

from reportgen.batch.alerts import REMOVED_EVENT, STALE_EVENT, Alert, describe_stale_group
from reportgen.batch.index_series import ReportSeries
from reportgen.batch.outcomes import ReportOutcome
from reportgen.config.conditions import NAMED_CONDITIONS
from reportgen.document.snapshot import RecentMeans, Timeline
from reportgen.immutable import immutable

# Each kind of problem, in order of priority, with its heading and its phrase in the summary.
PROBLEM_LABELS = {
    "Alert": ("Alerts", "with an alert"),
    "Failed": ("Failures", "failed"),
    "Drift": ("Drift", "with drift"),
    "Stale": ("Stale reports", "stale"),
}


@immutable
class IndexEntry:
    """One report in the index."""

    name: str
    series: ReportSeries
    outcome: ReportOutcome

    @property
    def timeline(self) -> Timeline | None:
        return self.outcome.snapshot.timeline if self.outcome.snapshot else None

    @property
    def means(self) -> RecentMeans | None:
        """The actual and expected means of the latest rows; None if the rows have stopped."""
        snapshot = self.outcome.snapshot
        return snapshot.recent_means if snapshot and self.status != "Stale" else None

    @property
    def status(self) -> str:
        outcome = self.outcome
        if outcome.status == "failed":
            return "Failed"
        if outcome.status == "stale" or (outcome.snapshot and outcome.snapshot.is_stale):
            return "Stale"
        if outcome.due:
            return "Alert"
        return "Drift" if outcome.drift else "Fine"

    @property
    def problems(self) -> dict[str, str]:
        """The message for each kind of problem that the report has, keyed as `PROBLEM_LABELS`."""
        outcome, problems = self.outcome, {}
        if outcome.due:
            problems["Alert"] = " ".join(map(_format_alert, outcome.due))
        events = {alert.event for alert in outcome.due if alert.condition == "drift"}
        if self.status == "Failed":
            problems["Failed"] = outcome.error
        elif outcome.status == "stale" and not outcome.due:
            problems["Stale"] = f"The data have lacked this group since {outcome.stale_since}."
            if outcome.snapshot:
                problems["Stale"] += f" Its report is from {outcome.snapshot.date}."
        elif self.timeline and self.timeline.stale_at and not events & {STALE_EVENT, REMOVED_EVENT}:
            problems["Stale"] = describe_stale_group(self.timeline)
        if outcome.drift and self.status != "Failed" and not events - {STALE_EVENT}:
            problems["Drift"] = " ".join(outcome.findings)
        return problems

    @property
    def priority(self) -> int:
        return min(map(list(PROBLEM_LABELS).index, self.problems), default=len(PROBLEM_LABELS))


def _format_alert(alert: Alert) -> str:
    if alert.condition in NAMED_CONDITIONS:
        return alert.message
    return f"The threshold “{alert.condition}” is met: {alert.message}"
