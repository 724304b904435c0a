"""The index's tables of actual against expected values, with the worst report first."""

import math
from collections.abc import Callable, Iterator, Sequence

from reportgen.batch.index_entries import IndexEntry
from reportgen.batch.index_series import ReportSeries
from reportgen.document.snapshot import RecentMeans
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Span, Text, format_markup
from reportgen.formatting import MINUS, format_significant

_CHART_LIMIT = 3  # in units of S; a larger error is drawn at this height


def build_monitoring_tables(
    all_series: Sequence[ReportSeries],
    entries: Sequence[IndexEntry],
    link_entry: Callable[[str, IndexEntry], Text],
    as_workbook: bool,
) -> Iterator[Table]:
    """Yield a table of the ungrouped `entries`, and one for each grouped one of `all_series`.

    A table is omitted if no report in it has `time` or tested rows. `link_entry` links a name to
    its report. With `as_workbook`, yield one table of numbers, with no charts.
    """
    ungrouped = [entry for entry in entries if as_workbook or not entry.series.is_grouped]
    tables = [("actual", "Each report’s latest rows", "Report", ungrouped)]
    for number, series in enumerate(all_series):
        if series.is_grouped and not as_workbook:
            caption = f"Latest {series.name or series.response}, by {series.by_label}"
            members = [entry for entry in entries if entry.series is series]
            tables.append((f"actual-{number}", caption, series.by_label, members))
    for name, caption, stub, members in tables:
        if not any(entry.means or entry.timeline for entry in members):
            continue
        ranked = sorted(members, key=lambda entry: (entry.status == "Fine", -_get_severity(entry)))
        names = [
            link_entry(entry.name if name == "actual" else entry.outcome.group or entry.name, entry)
            for entry in ranked
        ]
        columns = (Column(stub, "text", names), *_iter_columns(ranked, as_workbook))
        yield Table(name, caption, columns, tuple(_iter_notes(ranked, as_workbook)))


def _get_severity(entry: IndexEntry) -> float:
    """Return the size of the entry's difference. A problem that has none ranks above any size."""
    if entry.means is None or math.isnan(difference := _compute_difference(entry.means)):
        return -1 if entry.status == "Fine" else math.inf
    return abs(difference)


def _compute_difference(means: RecentMeans) -> float:
    if means.kind == "ratio":
        return means.actual / means.expected - 1 if means.expected > 0 else math.nan
    return means.actual - means.expected


def _format_difference(means: RecentMeans) -> str:
    if math.isnan(difference := _compute_difference(means)):
        return ""
    if means.kind == "difference":
        size = format_significant(abs(difference), 2)
    else:
        size = f"{100 * abs(difference):,.1f}"
    sign = "" if size in ("0", "0.0") else "+" if difference > 0 else MINUS
    return sign + size + {"ratio": "%", "probability": "\N{NO-BREAK SPACE}pp"}.get(means.kind, "")


def _iter_columns(entries: Sequence[IndexEntry], as_workbook: bool) -> Iterator[Column]:
    yield Column("Status", "text", [Cell(e.status, strong=e.status != "Fine") for e in entries])
    all_means = [entry.means for entry in entries]
    if any(all_means):
        differences: list[Entry] = []
        for entry, means in zip(entries, all_means, strict=True):
            if means and as_workbook:
                is_share = means.kind != "difference"
                differences.append(Cell(_compute_difference(means), "share" if is_share else None))
            else:
                text = _format_difference(means) if means else None
                differences.append(Cell(text, strong=entry.status != "Fine"))
        yield Column("Difference", "rough", differences)
        for header in ("Actual", "Expected"):
            cells = [
                Cell(
                    getattr(means, header.lower()), "share" if means.kind == "probability" else None
                )
                if means
                else None
                for means in all_means
            ]
            yield Column(header, "rough", cells)
        yield Column("Rows", "integer", [means.row_count if means else None for means in all_means])
    if any(entry.timeline for entry in entries):
        times = [entry.timeline.last_time if entry.timeline else None for entry in entries]
        yield Column("Last row", "text", times)
    if not as_workbook:
        yield Column("Recent errors", "text", list(map(_build_chart, entries)))


def _build_chart(entry: IndexEntry) -> Text:
    """Build a bar chart of the mean errors at the latest times or, without `time`, in each run."""
    if entry.timeline:
        errors = list(entry.timeline.mean_errors)
    else:
        errors = [point.mean_error for point in entry.outcome.trend if point.mean_error is not None]
    if not (errors := [error for error in errors if math.isfinite(error)]):
        return ""
    heights = tuple(max(min(error / _CHART_LIMIT, 1), -1) for error in errors)
    below_count = sum(error < 0 for error in errors)
    return (Span(f"Below expected in {below_count} of the last {len(errors)}", bars=heights),)


def _iter_notes(entries: Sequence[IndexEntry], as_workbook: bool) -> Iterator[Text]:
    all_means = [entry.means for entry in entries if entry.means]
    if all_means:
        yield (
            "Actual and Expected are means of the rows that were tested for drift, or of the "
            "latest ones if only those have shifted. Expected is from a model that was fitted "
            "before them."
        )
    if any(means.kind == "probability" for means in all_means) and not as_workbook:
        yield "pp stands for percentage points."
    if not as_workbook:
        period = "time" if any(entry.timeline for entry in entries) else "run"
        yield format_markup(
            "Each bar is the mean error of one {}, with the latest on the right. A bar below the "
            "line is below expected, and a full bar is {} *S* or more.",
            period,
            str(_CHART_LIMIT),
        )
