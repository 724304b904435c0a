"""The changes section: a comparison with the previous run on different data."""

from collections.abc import Iterator

from reportgen.document.report import Block, Paragraph
from reportgen.document.sanitization import truncate_name
from reportgen.document.snapshot import CHECK_NAMES, STATUS_NAMES, Snapshot
from reportgen.document.tables import Cell, Column, Entry, Ranking, Table
from reportgen.document.text import format_markup
from reportgen.formatting import NumberStyle, format_list, format_significant
from reportgen.monitoring.records import (
    MIN_ERROR_RATIO,
    MIN_MEAN_SHIFT,
    MIN_PREDICTION_CHANGE,
    MIN_ROWS_FOR_MEAN_TEST,
    DriftResult,
    RelationshipTest,
    RunComparison,
)
from reportgen.report.context import P, ReportContext
from reportgen.report.prose.drift import (
    describe_drift_limitations,
    describe_drift_status,
    format_baseline_name,
    format_drift_alerts,
)
from reportgen.report.sections.summary import METRIC_FORMATS

TITLE = "Changes since the last run"
_METRIC_NAMES = (
    "s",
    "r_squared",
    "r_squared_adj",
    "r_squared_within",
    "auc",
    "brier",
    "dispersion",
)
_MAX_ROWS = 40


def get_title(context: ReportContext) -> str:
    """Return the section's title, which says what `context` is compared with."""
    return "Changes since the baseline" if context.config.baseline else TITLE


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the summary, fit comparison and drift tables, if `context` has a previous run."""
    if (changes := context.changes) is None:
        return
    drift = changes.drift
    caveats = describe_drift_limitations(context, drift) if drift else ()
    yield Paragraph(" ".join([describe_changes(context, changes), *caveats]))
    if changes.before:
        yield _build_fit_table(changes, changes.before)
    if drift:
        yield from _build_drift_tests_table(drift)
    if drift and drift.relationship and drift.relationship.shifts:
        yield _build_coefficient_shifts_table(context, drift, drift.relationship)


def describe_changes(context: ReportContext, changes: RunComparison) -> str:
    """Summarise the row counts, drift and changed check statuses in `changes`, using `context`."""
    sentences = []
    if changes.before:
        before, after = changes.before.rows_used, changes.after.rows_used
        rows = f"still {after:,}" if before == after else f"{after:,}, against {before:,}"
        sentences.append(
            f"The data have changed since the run of {changes.before.date}; the rows used are "
            f"{rows}."
        )
    if changes.drift:
        sentences += format_drift_alerts(context, changes) or [describe_drift_status(changes.drift)]
    if verdicts := [
        f"{CHECK_NAMES[n].lower()} (now {STATUS_NAMES[now].lower()})"
        for n, _, now in changes.verdict_changes
    ]:
        sentences.append(f"The verdict changed for {format_list(verdicts)}.")
    return " ".join(sentences)


def _build_fit_table(changes: RunComparison, before: Snapshot) -> Table:
    metric_names = [n for n in _METRIC_NAMES if n in changes.after.measures]
    labels: list[Entry] = [
        "Rows read",
        "Rows used",
        *(METRIC_FORMATS[name][0] for name in metric_names),
    ]
    labels += [CHECK_NAMES[name] for name, _, _ in changes.verdict_changes]

    def build_column(title: str, snapshot: Snapshot) -> Column:
        entries: list[Entry] = [snapshot.rows_read, snapshot.rows_used]
        entries += [
            Cell(snapshot.get_measure(name), METRIC_FORMATS[name][1]) for name in metric_names
        ]
        entries += [STATUS_NAMES[snapshot.verdicts[name]] for name, _, _ in changes.verdict_changes]
        return Column(title, "integer", entries)

    previous = build_column(f"On {before.date}", before)
    current = build_column("Now", changes.after)
    return Table(
        "changes", "The fit then and now", (Column("Measure", "text", labels), previous, current)
    )


def _build_drift_tests_table(drift: DriftResult) -> Iterator[Table]:
    rows: list[tuple[Entry, float, float, float, bool]] = []
    if (test := drift.mean_test) and test.row_count >= MIN_ROWS_FOR_MEAN_TEST:
        is_window = test.row_count < drift.tested_rows
        window = f" of the latest {test.row_count:,} rows" if is_window else ""
        label = format_markup("Mean error{}, in *S*", window)
        rows.append((label, abs(test.size), MIN_MEAN_SHIFT, test.p_value, bool(drift.mean_shift)))
    if relationship := drift.relationship:
        label = format_markup("Gap between predictions, in *S*")
        rows.append(
            (
                label,
                relationship.gap,
                MIN_PREDICTION_CHANGE,
                relationship.p_value,
                bool(drift.relationship_change),
            )
        )
    if variance_test := drift.growth:
        ratio = variance_test.after / variance_test.before
        rows.append(
            (
                "Errors, now over then",
                ratio,
                MIN_ERROR_RATIO,
                variance_test.p_value,
                bool(drift.error_increase),
            )
        )
    if not rows:
        return
    names, sizes, thresholds, p_values, alerts = zip(*rows, strict=True)
    alpha = float(f"{drift.level:.2g}")
    yield Table(
        "changes-tests",
        f"The {format_baseline_name(drift)} on the new rows",
        (
            Column("Test", "text", names),
            Column("Size", "statistic", sizes),
            Column("Limit", "statistic", thresholds),
            Column(P, "text", [NumberStyle(alpha=alpha).format(p, "p") for p in p_values]),
            Column(
                "Verdict", "text", [Cell("Drift", strong=True) if a else "No drift" for a in alerts]
            ),
        ),
        (
            format_markup(
                "Drift takes a size at the limit or above, and *p* < {}, which is this test’s "
                "share of one false alarm in 20 runs.",
                format_significant(alpha, 2),
            ),
        ),
    )


def _build_coefficient_shifts_table(
    context: ReportContext, drift: DriftResult, relationship: RelationshipTest
) -> Table:
    design, shifts = context.model.design, relationship.shifts
    labels = dict(
        zip(design.coefficient_names, context.get_coefficient_labels(design), strict=True)
    )
    terms = dict(
        zip(design.coefficient_terms, context.get_coefficient_term_labels(design), strict=True)
    )
    columns = [
        Column("Term", "text", [labels.get(s.name, truncate_name(s.name)) for s in shifts]),
        Column(
            f"{'Up to' if drift.is_fixed else 'On'} {drift.since}",
            "rough",
            [shift.before for shift in shifts],
        ),
        Column("New rows" if drift.appended else "Now", "rough", [s.after for s in shifts]),
        Column(format_markup("*z*"), "statistic", [shift.z for shift in shifts]),
    ]
    return Table(
        "changes-coefficients",
        f"The {format_baseline_name(drift)}’s coefficients, and their change",
        tuple(columns),
        (
            format_markup(
                "All are in that model’s coding. *z* is the change over its standard error."
            ),
        ),
        row_limit=_MAX_ROWS,
        row_groups=[terms.get(shift.term, truncate_name(shift.term)) for shift in shifts],
        ranking=Ranking([abs(shift.z) for shift in shifts], "the most significant changes first"),
    )
