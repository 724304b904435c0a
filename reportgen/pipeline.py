"""The run sequence shared by the command line, batches, the API and `verify`.

    inputs -> run_analysis -> generate_report (compare runs, lay out, render) -> file contents

This module writes no files, so it behaves identically in any worker process.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from reportgen.analysis.core import Analysis
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.records import encode_json
from reportgen.analysis.row_table import build_row_table
from reportgen.config.formats import DATA_SUFFIXES, get_output_format
from reportgen.config.schema import Config
from reportgen.config.theme import Theme
from reportgen.document.report import PageStyle, Report
from reportgen.document.sanitization import truncate_name
from reportgen.document.snapshot import Snapshot
from reportgen.immutable import immutable
from reportgen.monitoring.records import Baseline, PreviousRun, RunComparison, compute_test_level
from reportgen.monitoring.run_comparison import (
    add_recent_rows,
    build_snapshot,
    compare_with_previous_run,
)
from reportgen.rendering import Renderer, RenderResult, add_scored_sheet, render_all
from reportgen.report.assembly import DEFAULT_ORDER, build_sections
from reportgen.report.context import ReportContext
from reportgen.report.findings.summary import iter_statements, serialize_findings
from reportgen.report.prose.drift import format_drift_alerts
from reportgen.report.prose.wording import EffectFormatter
from reportgen.threads import limit_blas_threads

_RESULTS_SUFFIXES = {".json", ".pdf"}


@immutable
class ReportRequest:
    """The output paths of one report, and the options that determine what is computed for it."""

    targets: tuple[Path, ...]
    created: datetime
    theme: Theme = field(default_factory=Theme)
    previous_run: PreviousRun | None = None
    needs_verdicts: bool = False  # run the assumption checks even if no output prints them
    scored_path: Path | None = None  # the target that receives the scored rows, not the report
    is_indexed: bool = False  # whether an index will show its effects
    in_history: bool = False  # whether a later run will be compared with it
    ungrouped_path: Path | None = None  # the target that receives the rows that are in no group
    drift_level: float = compute_test_level(1)  # the significance level of each drift test


@immutable
class GeneratedReport:
    """A report's rendered files, with the data that the run history and the index need."""

    rendered: RenderResult
    snapshot: Snapshot
    has_verdicts: bool  # whether the snapshot holds the verdicts
    changes: RunComparison | None
    drift_alerts: tuple[str, ...]  # one sentence for each drift finding
    baseline: Baseline | None


@limit_blas_threads()
def run_analysis(inputs: Inputs) -> Analysis:
    """Fit and analyze `inputs`. Input errors are raised here, whatever the sections and formats."""
    analysis = Analysis(inputs)
    analysis.compute_all()
    return analysis


def generate_report(
    analysis: Analysis,
    request: ReportRequest,
    renderer: Renderer = render_all,
    on_stage: Callable[[str], None] = lambda _: None,
) -> GeneratedReport:
    """Compare `analysis` with the previous run, lay it out and render the targets of `request`.

    `renderer` converts the report to file contents, and `on_stage` receives progress messages.
    """
    config = analysis.config
    sheet_paths = (request.scored_path, request.ungrouped_path)
    targets = tuple(target for target in request.targets if target not in sheet_paths)
    suffixes = set(map(get_output_format, targets))
    needs_verdicts = request.needs_verdicts or _needs_verdicts(config, suffixes)
    analysis.precompute_diagnostics(needs_verdicts)
    snapshot = summarize_analysis(analysis, request.created, needs_verdicts, request.is_indexed)
    changes = baseline = None
    if request.in_history or config.baseline:
        changes, baseline = compare_with_previous_run(
            analysis, snapshot, request.previous_run, request.drift_level
        )
        snapshot = add_recent_rows(analysis, snapshot, changes, baseline)
    alerts = format_drift_alerts(ReportContext(analysis), changes) if changes else []
    on_stage("laying out the report")
    report = build_report(analysis, suffixes, request.created, request.theme, changes)
    rendered = renderer(report, targets)
    if request.scored_path and (sheet := analysis.inputs.sheet) is not None:
        from reportgen.analysis.prediction.scoring import append_score_columns

        scored = append_score_columns(sheet, analysis.predictions)
        rendered = add_scored_sheet(rendered, scored, request.scored_path, request.created)
    if request.ungrouped_path and (sheet := analysis.inputs.ungrouped_sheet) is not None:
        from reportgen.analysis.prediction.scoring import append_ungrouped_warning

        unscored = append_ungrouped_warning(sheet, analysis.inputs.resolved.by)
        rendered = add_scored_sheet(rendered, unscored, request.ungrouped_path, request.created)
    return GeneratedReport(rendered, snapshot, needs_verdicts, changes, tuple(alerts), baseline)


@limit_blas_threads()
def summarize_analysis(
    analysis: Analysis, created: datetime, with_verdicts: bool, for_index: bool = False
) -> Snapshot:
    """Return the snapshot of `analysis` at the time `created`, with the text of its findings.

    `with_verdicts` includes the assumption checks, and `for_index` the effects that an index shows.
    """
    snapshot = build_snapshot(analysis, created.date().isoformat(), with_verdicts, for_index)
    statements = iter_statements(ReportContext(analysis), with_verdicts)
    return replace(snapshot, statements=tuple(statements))


@limit_blas_threads()
def _encode_results(context: ReportContext) -> bytes:
    from reportgen.analysis.results import build_results  # only JSON and PDF outputs need it

    return encode_json(build_results(context.analysis) | serialize_findings(context))


def _encode_config(analysis: Analysis) -> bytes:
    from reportgen.analysis.results import FORMAT_VERSION

    group, config = analysis.inputs.group, analysis.config.to_portable_dict()
    return encode_json({"format_version": FORMAT_VERSION, "group": group, "config": config})


def build_results_dict(analysis: Analysis) -> dict[str, Any]:
    """Return the results of `analysis` as they would be parsed from the JSON output."""
    results: dict[str, Any] = json.loads(_encode_results(ReportContext(analysis)))
    return results


def _needs_verdicts(config: Config, suffixes: Collection[str]) -> bool:
    """Return whether any output with these `suffixes` includes the assumption checks' verdicts."""
    if _RESULTS_SUFFIXES & set(suffixes):
        return True
    sections = config.sections or DEFAULT_ORDER
    return set(suffixes) != {".csv"} and ("overview" in sections or "assumptions" in sections)


@limit_blas_threads()
def build_report(
    analysis: Analysis,
    suffixes: Collection[str],
    created: datetime,
    theme: Theme,
    changes: RunComparison | None = None,
) -> Report:
    """Build the format-neutral report of `analysis`, with only the content that `suffixes` need.

    `created` is its timestamp, `theme` its custom CSS and template, and `changes` the comparison
    with the previous run.
    """
    config, formats = analysis.config, set(suffixes)
    context = ReportContext(analysis, changes, include_all_rows=".xlsx" in formats)
    by = analysis.inputs.resolved.by
    levels = zip(by, analysis.inputs.levels, strict=False)
    return Report(
        title=config.title
        or analysis.model.scale.terminology.title.format(EffectFormatter(context).response),
        subtitle="; ".join(
            f"{context.get_label(name)}: {truncate_name(level)}" for name, level in levels
        ),
        author=config.author or "",
        description=(config.description or "").strip(),
        created=created,
        sections=build_sections(context) if formats - DATA_SUFFIXES else (),
        numbers=context.number_style,
        page=PageStyle(config.page, theme),
        results_json=_encode_results(context) if formats & _RESULTS_SUFFIXES else b"",
        config_json=_encode_config(analysis) if ".pdf" in formats else b"",
        rows=build_row_table(analysis) if ".csv" in formats else {},
    )
