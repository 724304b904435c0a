"""A run's snapshot for the history, and its comparison with the previous run."""

import math
from dataclasses import replace

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.cross_group import compute_comparable_effects
from reportgen.document.snapshot import Coefficient, Snapshot
from reportgen.models.qr_model import QRModel
from reportgen.monitoring.baseline import build_baseline, should_store_baseline
from reportgen.monitoring.fingerprints import list_fingerprint_columns, match_rows
from reportgen.monitoring.recent_rows import build_recent_means, build_timeline
from reportgen.monitoring.records import (
    Baseline,
    DriftResult,
    PreviousRun,
    RunComparison,
    compute_test_level,
)
from reportgen.monitoring.row_counts import compute_row_drop_p_value
from reportgen.threads import limit_blas_threads


def collect_metrics(analysis: Analysis) -> dict[str, float]:
    """Return the metrics of `analysis` that a threshold can refer to, by name."""
    validation = {f"validation.{name}": v for name, v in analysis.validation_metrics.items()}
    return {name: float(v) for name, v in {**analysis.diagnostics.summary, **validation}.items()}


@limit_blas_threads()
def build_snapshot(analysis: Analysis, date: str, with_verdicts: bool, for_index: bool) -> Snapshot:
    """Build the history snapshot of `analysis` for the run on `date`.

    `with_verdicts` includes the statuses of the assumption checks. `for_index` includes the effects
    that the index compares across groups.
    """
    model, coefficients, inputs = analysis.model, analysis.inference.coefficients, analysis.inputs
    columns = (
        coefficients.estimate,
        coefficients.std_error,
        coefficients.ci_low,
        coefficients.ci_high,
    )
    rows = zip(
        model.design.coefficient_names,
        *(c.tolist() for c in columns),
        model.design.coefficient_terms,
        strict=True,
    )
    check_results = analysis.check_results if with_verdicts else None
    response = model.design.formula.response
    excluded_rows = (
        d.rows for d in analysis.sample.dropped if d.reason in ("excluded", "filtered")
    )
    event = f" ({outcomes.event})" if (outcomes := model.design.outcomes) else ""

    def get_label(name: str) -> str:
        return inputs.dataset.columns[name].label or name

    effects = None
    if for_index:
        effects = compute_comparable_effects(analysis.effects, inputs.pooled_means)

    return Snapshot(
        date=date,
        response=response.name,
        rows_read=len(inputs.dataset),
        rows_used=analysis.sample.distinct_row_count,
        s=analysis.inference.fit_statistics.get("s", math.nan),
        r_squared=analysis.inference.fit_statistics.get("r_squared", math.nan),
        r_squared_adj=analysis.inference.fit_statistics.get("r_squared_adj", math.nan),
        p_value=analysis.diagnostics.inference.overall_test.p_value,
        coefficients=tuple(Coefficient(*row) for row in rows if not math.isnan(row[1])),
        verdicts=dict(check_results.statuses) if check_results else {},
        rows_wanted=len(inputs.dataset) - sum(map(len, excluded_rows)),
        measures=collect_metrics(analysis),
        response_label=response.format_label(get_label) + event,
        by_labels=tuple(map(get_label, inputs.resolved.by)),
        effects=effects,
    )


@limit_blas_threads()
def compare_with_previous_run(
    analysis: Analysis,
    snapshot: Snapshot,
    previous_run: PreviousRun | None,
    level: float = compute_test_level(1),
) -> tuple[RunComparison | None, Baseline | None]:
    """Return the changes since `previous_run`, and the baseline that the next run will test.

    `snapshot` summarises `analysis`. `previous_run` is the latest run on different data, or None.
    `level` is the significance level of each drift test.
    """
    stored = previous_run.baseline if previous_run else None
    if analysis.config.baseline:
        from reportgen.monitoring.fixed_baseline import compare_with_fixed_baseline

        drift, baseline = compare_with_fixed_baseline(analysis, stored, level)
        if previous_run and not previous_run.same_data:
            drift = _add_row_count_test(drift, previous_run.snapshot, snapshot)
        before = previous_run.snapshot if previous_run else None
        return RunComparison(before, snapshot, drift), baseline
    inputs, sample = analysis.inputs, analysis.complete_rows
    had_removed_rows = bool(stored and stored.had_removed_rows)
    changes = None
    if previous_run and previous_run.same_data:
        is_outdated = previous_run.drift and previous_run.drift.is_fixed  # `baseline` was removed
        changes = RunComparison(
            previous_run.snapshot, snapshot, None if is_outdated else previous_run.drift
        )
    elif previous_run:
        from reportgen.monitoring.refit import detect_drift, is_baseline_applicable
        from reportgen.monitoring.summary_comparison import detect_drift_from_summary

        if stored and not analysis.imputation and is_baseline_applicable(stored, analysis):
            match = match_rows(stored, inputs, sample)
            had_removed_rows |= match.has_removed_rows
            drift = detect_drift(stored, analysis, match.new_rows, level)
        else:
            drift = detect_drift_from_summary(previous_run.snapshot, analysis.inference, level)
        drift = _add_row_count_test(drift, previous_run.snapshot, snapshot)
        changes = RunComparison(previous_run.snapshot, snapshot, drift)
    if stored and changes and changes.drift and changes.drift.should_keep_baseline:
        return changes, stored
    model, is_requested = analysis.model, "drift" in analysis.config.fail_on
    if model.options.survey or analysis.imputation:  # the tests of new rows allow for neither
        return changes, None
    if not (isinstance(model, QRModel) and should_store_baseline(model, is_requested)):
        return changes, None
    baseline = build_baseline(model, sample, list_fingerprint_columns(inputs), snapshot.date)
    return changes, replace(baseline, had_removed_rows=had_removed_rows)


def _add_row_count_test(drift: DriftResult, before: Snapshot, after: Snapshot) -> DriftResult:
    return replace(drift, fewer_rows_p_value=compute_row_drop_p_value(before, after))


@limit_blas_threads()
def add_recent_rows(
    analysis: Analysis, snapshot: Snapshot, changes: RunComparison | None, baseline: Baseline | None
) -> Snapshot:
    """Return `snapshot` with the timeline of `analysis`, and the means that `changes` tested.

    `baseline` is the one that will be stored.
    """
    test = changes.drift.mean_test if changes and changes.drift else None
    return replace(
        snapshot,
        timeline=build_timeline(analysis, baseline if analysis.config.baseline else None),
        recent_means=build_recent_means(analysis, test) if test else None,
    )
