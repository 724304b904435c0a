"""Group and name a run's reports for the index."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from reportgen.batch.outcomes import ReportOutcome
from reportgen.document.sanitization import truncate_name
from reportgen.document.snapshot import Snapshot, VariableEffect
from reportgen.immutable import immutable


@immutable
class ReportSeries:
    """The reports of one config and one response: one for each group, or a single report."""

    title: str  # the config's title, or its file stem
    response: str  # the response's label
    name: str  # distinguishes it from the run's other series; "" if it is the only one
    outcomes: tuple[ReportOutcome, ...]

    @property
    def is_grouped(self) -> bool:
        return any(outcome.group is not None for outcome in self.outcomes)

    @property
    def by_label(self) -> str:
        labels = (o.snapshot.by_labels for o in self.outcomes if o.snapshot)
        return truncate_name(", ".join(next(filter(None, labels), ["Group"])))

    @property
    def current_snapshots(self) -> list[tuple[str, Snapshot]]:
        """The name and snapshot of each group, excluding stale reports."""
        current = (o for o in self.outcomes if o.status != "stale")
        return [(truncate_name(o.group or ""), o.snapshot) for o in current if o.snapshot]

    @property
    def effects(self) -> dict[str, list[tuple[str, VariableEffect]]]:
        """For each variable, the groups that estimate it, each with its effect."""
        by_variable: dict[str, list[tuple[str, VariableEffect]]] = {}
        for group, snapshot in self.current_snapshots:
            for effect in snapshot.effects or ():
                by_variable.setdefault(effect.name, []).append((group, effect))
        return by_variable

    def format_report_name(self, outcome: ReportOutcome) -> str:
        """Return the name that the index shows for `outcome`."""
        group = truncate_name(outcome.group or "")
        return ": ".join(filter(None, (self.name, group))) or self.title


def group_into_series(outcomes: Sequence[ReportOutcome]) -> Iterator[ReportSeries]:
    """Yield a series for each config and response in `outcomes`."""
    configs: dict[Path, dict[str | None, list[ReportOutcome]]] = {}
    for outcome in outcomes:
        configs.setdefault(outcome.config, {}).setdefault(outcome.response, []).append(outcome)
    titles = {outcome.config: outcome.title or outcome.config.stem for outcome in outcomes}
    for config, responses in configs.items():
        is_title_shared = sum(title == titles[config] for title in titles.values()) > 1
        title = f"{titles[config]} ({config.stem})" if is_title_shared else titles[config]
        for response, members in responses.items():
            labels = (
                o.snapshot.response_label or o.snapshot.response for o in members if o.snapshot
            )
            label = truncate_name(next(labels, response or ""))
            names = [title] if len(configs) > 1 else []
            if len(responses) > 1:
                names.append(label)
            yield ReportSeries(title, label, ", ".join(names), tuple(members))
