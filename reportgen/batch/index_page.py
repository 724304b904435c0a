"""The index as a page or a workbook: the latest rows, problems, each report and the effects."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from reportgen.batch.index_effects import (
    build_cross_group_blocks,
    build_effects_table,
    build_variable_tables,
)
from reportgen.batch.index_entries import PROBLEM_LABELS, IndexEntry
from reportgen.batch.index_monitoring import build_monitoring_tables
from reportgen.batch.index_series import ReportSeries, group_into_series
from reportgen.batch.outcomes import ReportOutcome
from reportgen.document.report import Block, Bullets, Heading, Paragraph, Report, Section
from reportgen.document.snapshot import FIT_MEASURE_NAMES
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Span, Text, format_markup, join_text
from reportgen.formatting import format_count, format_list

_DEFAULT_TITLE = "Regression reports"
_MAX_TREND_RUNS = 5
_MIN_TREND_RANGE = 0.02  # a fit that varies less than this is flat, and its trend is not shown
_MIN_SHARED_FRACTION = 0.8  # of the groups, for a concern to be stated once for all


def build_index_report(
    outcomes: Sequence[ReportOutcome],
    to_relative_name: Callable[[Path], str],
    created: datetime,
    workbook: Path | None,
    as_workbook: bool = False,
) -> Report:
    """Build the index of `outcomes`, dated `created`.

    `to_relative_name` converts an output path to a link target, and `workbook` is the workbook to
    link to, if any. With `as_workbook`, the content is all tables, including the data of each plot
    and trend.
    """

    def build_link(text: str, path: Path) -> Text:
        return (Span(text, link=f"./{quote(os.fsencode(to_relative_name(path)))}"),)

    def link_outputs(name: str, outcome: ReportOutcome, all_formats: bool = True) -> Text:
        pairs = [(path.suffix[1:], path) for path in outcome.outputs]
        pairs += dict.fromkeys(("figures", path.parent) for path in outcome.figures)
        if as_workbook or not pairs:
            return name
        pairs.sort(key=lambda pair: pair[0] in ("json", "csv"))
        others = (build_link(*pair) for pair in pairs[1:] if all_formats)
        return join_text((build_link(name, pairs[0][1]), *others), " · ")

    all_series = list(group_into_series(outcomes))
    entries = [
        IndexEntry(s.format_report_name(outcome), s, outcome)
        for s in all_series
        for outcome in s.outcomes
    ]
    entries.sort(key=lambda entry: entry.priority)
    download = (
        format_markup("All of this is also in {}.", build_link("one workbook", workbook))
        if workbook
        else ""
    )
    summary = Paragraph(join_text((_summarize_entries(entries), download)))
    monitoring: list[Block] = list(
        build_monitoring_tables(
            all_series, entries, lambda name, e: link_outputs(name, e.outcome, False), as_workbook
        )
    )
    problems: list[Block] = []
    (monitoring or problems).insert(0, summary)
    problems += (
        _build_problem_table(entries)
        if as_workbook
        else _build_problem_lists(entries, link_outputs)
    )
    reports: list[Block] = list(
        _build_report_tables(
            all_series, entries, link_outputs, to_relative_name if as_workbook else None
        )
    )
    if as_workbook:
        reports.append(_build_trend_table(entries))
    sections = [
        Section("actual", "Actual against expected", tuple(monitoring)),
        Section("attention", "What needs attention", tuple(problems)),
        Section("variables", "What matters", tuple(build_variable_tables(all_series))),
        Section("reports", "Reports", tuple(reports)),
        Section("findings", "Findings", tuple(_build_findings_table(entries, as_workbook))),
    ]
    if as_workbook:
        sections.append(Section("effects", "Effects", tuple(build_effects_table(all_series))))
    else:
        for number, series in enumerate(all_series):
            name = f"groups-{number}"
            title = f"{series.name}: across groups" if series.name else "Effects across groups"
            sections.append(Section(name, title, tuple(build_cross_group_blocks(name, series))))
    titles = {outcome.title for outcome in outcomes}
    title = (titles.pop() if len(titles) == 1 else "") or _DEFAULT_TITLE
    return Report(title, created, tuple(section for section in sections if section.blocks))


def _summarize_entries(entries: Sequence[IndexEntry]) -> str:
    stale_count = sum(entry.status == "Stale" for entry in entries)
    counts = {kind: sum(kind in entry.problems for entry in entries) for kind in PROBLEM_LABELS}
    parts = [
        f"{n:,} {PROBLEM_LABELS[kind][1]}"
        for kind, n in (counts | {"Stale": stale_count}).items()
        if n
    ]
    problems = format_list(parts) or "no alert, failure or drift"
    snapshots = (entry.outcome.snapshot for entry in entries if entry.status != "Stale")
    concern_count = sum(bool(snapshot and snapshot.concerns) for snapshot in snapshots)
    summary = f"{format_count(len(entries), 'report')}: {problems}."
    if concern_count:
        summary += f" There is a concern about the assumptions in {concern_count:,}."
    return summary


def _build_problem_lists(
    entries: Sequence[IndexEntry], link_outputs: Callable[[str, ReportOutcome, bool], Text]
) -> Iterator[Block]:
    for kind, (heading, _) in PROBLEM_LABELS.items():
        if affected := [entry for entry in entries if kind in entry.problems]:
            yield Heading(heading)
            pairs = (
                (link_outputs(entry.name, entry.outcome, False), entry.problems[kind])
                for entry in affected
            )
            yield Bullets(tuple(join_text(pair, ". ") for pair in pairs))


def _build_problem_table(index_entries: Sequence[IndexEntry]) -> Iterator[Block]:
    if rows := [
        (entry.name, *problem) for entry in index_entries for problem in entry.problems.items()
    ]:
        headers = zip(("Report", "Status", "What happened"), zip(*rows, strict=True), strict=True)
        columns = tuple(Column(header, "text", cells) for header, cells in headers)
        yield Table("attention", "Alerts and failures", columns)


def _build_findings_table(entries: Sequence[IndexEntry], as_workbook: bool) -> Iterator[Table]:
    """Yield each report's leading finding and its warnings or, `as_workbook`, all its findings."""
    rows = []
    for entry in entries:
        if snapshot := entry.outcome.snapshot:
            if as_workbook:
                rows += [(entry.name, statement.text) for statement in snapshot.statements]
            else:
                leading = snapshot.list_statements("answer", "effect", "remark")[:1]
                texts = [*leading, *snapshot.list_statements("warning")]
                rows += [(entry.name, text) for text in texts]
    if not as_workbook:
        rows = _merge_shared_findings(entries, rows)
    if rows:
        names, findings = zip(*rows, strict=True)
        caption = "Each report’s findings" if as_workbook else "Leading findings and warnings"
        columns = (Column("Report", "text", names), Column("Finding", "text", findings))
        yield Table("findings", caption, columns)


def _merge_shared_findings(
    entries: Sequence[IndexEntry], rows: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Return `rows`, pairs of a name and a text, with one row for a text of all the `entries`."""
    report_count = sum(entry.outcome.snapshot is not None for entry in entries)
    counts = Counter(text for _, text in dict.fromkeys(rows))
    shared = [text for text, count in counts.items() if count == report_count > 1]
    return [*(("All", text) for text in shared), *(row for row in rows if row[1] not in shared)]


def _build_report_tables(
    all_series: Sequence[ReportSeries],
    entries: Sequence[IndexEntry],
    link_outputs: Callable[[str, ReportOutcome], Text],
    to_relative_name: Callable[[Path], str] | None,
) -> Iterator[Block]:
    """Yield one table of the ungrouped reports, and one for each grouped series.

    With `to_relative_name`, for a workbook, yield a single table with file names instead of links.
    """

    def build_table(
        name: str,
        caption: str,
        stub: str,
        rows: list[tuple[str, IndexEntry]],
        shared: Collection[str] = (),
    ) -> Table:
        names = Column(stub, "text", [link_outputs(text, entry.outcome) for text, entry in rows])
        columns = (names, *_build_measure_columns([entry for _, entry in rows], shared))
        if to_relative_name:
            files = [", ".join(map(to_relative_name, entry.outcome.outputs)) for _, entry in rows]
            columns += (Column("Files", "text", files),)
        has_stale = any(entry.status == "Stale" for _, entry in rows)
        notes = (
            ("A stale report is of a group whose rows have stopped or gone.",) if has_stale else ()
        )
        return Table(name, caption, columns, notes)

    if ungrouped := [
        (entry.name, entry) for entry in entries if to_relative_name or not entry.series.is_grouped
    ]:
        yield build_table("reports", "Each report’s fit and verdicts", "Report", ungrouped)
    if to_relative_name:
        return
    for number, series in enumerate(all_series):
        if series.is_grouped:
            rows = [
                (entry.outcome.group or entry.name, entry)
                for entry in entries
                if entry.series is series
            ]
            caption = f"{series.name or series.response or series.title}, by {series.by_label}"
            shared = _find_shared_concerns(series)
            if shared:
                yield Paragraph(" ".join(_describe_shared_concerns(series, shared)))
            yield build_table(f"reports-{number}", caption, series.by_label, rows, shared)


def _find_shared_concerns(series: ReportSeries) -> dict[str, tuple[str, ...]]:
    """Return the concerns of all or nearly all groups of `series`, each with the other groups."""
    snapshots = series.current_snapshots
    counts = Counter(concern for _, snapshot in snapshots for concern in snapshot.concerns)
    return {
        concern: tuple(group for group, snapshot in snapshots if concern not in snapshot.concerns)
        for concern, count in counts.items()
        if count >= max(_MIN_SHARED_FRACTION * len(snapshots), 2)
    }


def _describe_shared_concerns(
    series: ReportSeries, shared: Mapping[str, tuple[str, ...]]
) -> Iterator[str]:
    subject = f"Every group of {series.name}" if series.name else "Every group"
    for exceptions in dict.fromkeys(shared.values()):
        concerns = format_list(name for name, others in shared.items() if others == exceptions)
        exception_text = f" except {format_list(exceptions)}" if exceptions else ""
        yield f"{subject}{exception_text} has a concern about {concerns}."


def _build_measure_columns(
    entries: Sequence[IndexEntry], shared: Collection[str]
) -> Iterator[Column]:
    """Yield the columns of `entries`, without the `shared` concerns, which are stated once."""
    snapshots = [entry.outcome.snapshot for entry in entries]
    statuses = [Cell(entry.status, strong=entry.status != "Fine") for entry in entries]
    yield Column("Status", "text", statuses)
    yield Column("Rows", "integer", [s.rows_used if s else None for s in snapshots])
    for name in dict.fromkeys(s.fit_measure_name for s in snapshots if s):
        values = [
            s.get_measure(name) if s and s.fit_measure_name == name else None for s in snapshots
        ]
        yield Column(FIT_MEASURE_NAMES[name], "unit" if name == "auc" else "share", values)
    if any(trends := [_format_trend(entry.outcome) for entry in entries]):
        yield Column("Fit in the last runs", "text", trends)
    if any(verdicts := [_format_verdicts(entry.outcome, shared) for entry in entries]):
        yield Column("Other assumptions" if shared else "Assumptions", "text", verdicts)


def _format_trend(outcome: ReportOutcome) -> str:
    """Format the fit measure of the latest runs, joined with no-break spaces; "" if it is flat."""
    fits = [point.fit for point in outcome.trend[-_MAX_TREND_RUNS:]]
    known_fits = [fit for fit in fits if not math.isnan(fit)]
    if not known_fits or max(known_fits) - min(known_fits) < _MIN_TREND_RANGE:
        return ""
    is_auc = outcome.snapshot and outcome.snapshot.fit_measure_name == "auc"

    def format_fit(fit: float) -> str:
        if math.isnan(fit):
            return "–"
        return f"{fit:.2f}" if is_auc else f"{100 * fit:.0f}"

    text = "\N{NO-BREAK SPACE}→\N{NO-BREAK SPACE}".join(map(format_fit, fits))
    return text if is_auc else f"{text}%"


def _format_verdicts(outcome: ReportOutcome, shared: Collection[str]) -> Entry:
    if not outcome.snapshot:
        return None
    if concerns := [name for name in outcome.snapshot.concerns if name not in shared]:
        return f"Check {format_list(concerns)}"
    if not outcome.snapshot.verdicts:
        return "Exact fit"
    return None if shared else "No concern"


def _build_trend_table(entries: Sequence[IndexEntry]) -> Table:
    runs = [(entry, point) for entry in entries for point in entry.outcome.trend]
    snapshots = [entry.outcome.snapshot for entry, _ in runs]
    return Table(
        "trend",
        "Each report’s last runs",
        (
            Column("Report", "text", [entry.name for entry, _ in runs]),
            Column("Date", "text", [point.date for _, point in runs]),
            Column("Rows", "integer", [point.rows_used for _, point in runs]),
            Column(
                "Measure of fit",
                "text",
                [FIT_MEASURE_NAMES[s.fit_measure_name] if s else "" for s in snapshots],
            ),
            Column("Fit", "unit", [point.fit for _, point in runs]),
            Column(format_markup("*S*"), "rough", [point.s for _, point in runs]),
            Column("Drift", "text", ["Yes" if point.drift else "No" for _, point in runs]),
        ),
    )
