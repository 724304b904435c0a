"""The coefficients section: estimates, and tests of the configured linear hypotheses."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval, compute_coefficient_ratios
from reportgen.analysis.notices.general import (
    list_fit_notices,
    list_identification_notices,
)
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.effect_sizes import standardize_coefficients
from reportgen.diagnostics.variance_inflation import compute_vif
from reportgen.document.report import Block, Notice
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.inference.base import Inference
from reportgen.inference.estimates import EstimateTable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasVarianceParameters
from reportgen.report.context import (
    P,
    ReportContext,
    build_df_column,
    build_estimate_columns,
    build_statistic_columns,
    format_df,
    to_float_list,
)
from reportgen.report.prose.absorbed import format_absorbed_factors
from reportgen.report.prose.multiple_comparisons import describe_unadjusted_p_values
from reportgen.report.prose.wording import EffectFormatter

TITLE = "Coefficients"
MAX_ROWS = 300


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the fit notices, the coefficient table and any hypothesis tests for `context`."""
    model = context.model
    notices = [
        *list_fit_notices(model),
        *list_identification_notices(context.analysis),
        *context.inference.notices,
    ]
    yield from map(Notice, notices)
    if not len(model.coef):
        return
    table = build_coefficient_table(context, context.diagnostics, "coefficients", "Coefficients")
    if context.analysis.coded_model and not model.is_exact:
        coding_note = "These are in natural units; the conclusions rest on the coded ones."
        table = replace(table, notes=(*table.notes, coding_note))
    note = describe_unadjusted_p_values(context)
    yield replace(table, notes=(*table.notes, note)) if note else table
    if (tests := context.analysis.hypotheses) is not None:
        yield Table(
            "hypotheses",
            "Tests of stated hypotheses",
            (
                Column("Hypothesis", "text", context.config.hypotheses),
                *_build_inference_columns(context, tests, "Difference"),
            ),
            ("The difference is the left side minus the right; each test is two-sided.",),
        )


def build_coefficient_table(
    context: ReportContext, diagnostics: Diagnostics, name: str, caption: str
) -> Table:
    """Build the coefficient table of the model of `diagnostics`.

    `name` identifies the table, `caption` starts its caption, and `context` supplies the labels.
    """
    model, apa = diagnostics.model, context.number_style.apa
    row_keys, labels = _layout_rows(context, model)
    terms = context.get_coefficient_term_labels(model.design)
    coefficients = diagnostics.inference.coefficients
    beta_header = "β" if apa else "Beta"
    source_columns = _build_inference_columns(
        context, coefficients, format_markup("*b*") if apa else "Estimate"
    )
    if (ratios := compute_coefficient_ratios(model.scale, coefficients)) is not None:
        header = EffectFormatter(context).terminology.ratio.capitalize()
        ratio, _, low, high = build_estimate_columns(context, header, ratios)
        source_columns[-2:] = [ratio, low, high]
    measures = diagnostics.inference.coefficient_measures
    source_columns += [Column(m.header, "statistic", to_float_list(m.values)) for m in measures]
    vif = diagnostics.inference.average_over_fits(compute_vif)
    source_columns.append(Column("VIF", "statistic", to_float_list(vif)))
    if (beta := standardize_coefficients(diagnostics.inference)) is not None:
        source_columns.append(Column(beta_header, "ratio", to_float_list(beta.estimate)))
    columns = [Column("Term", "text", labels)]
    placeholders = dict.fromkeys(model.parameters.aliased_indices, "aliased")
    placeholders |= dict.fromkeys(model.parameters.absorbed_indices, "absorbed")
    placeholders |= dict.fromkeys(model.parameters.nonfinite_indices, "not finite")
    for source in source_columns:
        entries = [source.entries[i] if isinstance(i, int) else None for i in row_keys]
        if len(columns) == 1:  # placeholder text goes in the first numeric column
            entries = [
                i if isinstance(i, str) else placeholders.get(i, entry)
                for i, entry in zip(row_keys, entries, strict=True)
            ]
        errors = [
            source.errors[i] if isinstance(i, int) else np.nan for i in row_keys if source.errors
        ]
        if any(entry == entry for entry in source.entries):  # omit a column that is all NaN
            columns.append(replace(source, entries=entries, errors=errors))
    notes: list[Text] = []
    if not model.is_exact:
        df = coefficients.common_df
        df_clause = "" if df is None else f" on {format_df(df, ',')} degrees of freedom"
        if isinstance(model, HasVarianceParameters):
            df_clause = " on Satterthwaite’s degrees of freedom"
        elif df_name := diagnostics.inference.traits.df_name:
            df_clause = f" on {df_name} degrees of freedom"
        tests = format_markup("*{}* tests{}", coefficients.statistic_symbol, df_clause)
        if not diagnostics.inference.traits.has_test_statistics:
            tests = format_markup("each *p*-value inverts the interval")
        errors_clause = describe_standard_errors(context, diagnostics.inference)
        notes.append(format_markup("{} {}.", errors_clause, tests))
    headers = [column.header for column in columns]
    if ratios is not None:
        notes.append("The interval is of the ratio, which is for one unit or level.")
    if model.parameters.nonfinite_indices:
        notes.append("Separation leaves some estimates not finite.")
    notes += [measure.note for measure in measures if measure.header in headers]
    if "VIF" in headers:
        notes.append("VIF is the variance inflation factor.")
    if beta_header in headers:
        notes.append(f"{beta_header} is the coefficient in standard deviations.")
    if model.parameters.absorbed_rank:
        factors = format_absorbed_factors(context, model, with_level_counts=True)
        measures_clause = ""
        if names := [name for name in ("VIF", beta_header) if name in headers]:
            verb = "are" if len(names) > 1 else "is"
            measures_clause = f"; {' and '.join(names)} {verb} of what those effects leave"
        notes.append(f"Absorbed: {factors}{measures_clause}.")
    if model.design.weights is not None:
        weight_column = context.analysis.inputs.resolved.roles.weights or ""
        notes.append(f"Weighted by {context.get_label(weight_column)}.")
    return Table(
        name,
        f"{caption} for {context.response_axis_label}",
        tuple(columns),
        tuple(notes),
        row_limit=MAX_ROWS,
        row_groups=[terms[i] if isinstance(i, int) else None for i in row_keys],
    )


def describe_standard_errors(context: ReportContext, inference: Inference) -> str:
    """Return a clause, ending in ";", that names the covariance estimator of `model`.

    `context` supplies the labels of the cluster columns.
    """
    traits = inference.traits
    if traits.errors_name:
        return f"{traits.errors_name.capitalize()} standard errors{traits.errors_detail};"
    return f"{_describe_covariance_type(context, inference)}{traits.errors_detail};"


def _describe_covariance_type(context: ReportContext, inference: Inference) -> str:
    cov_type, cluster_count = inference.model.options.cov_type, inference.clustering.count
    match cov_type.kind:
        case "classical" if inference.model.estimation:
            return "Model-based standard errors"
        case "classical":
            return "Classical standard errors"
        case "cluster":
            names = " and ".join(map(context.get_label, cov_type.clusters))
            qualifier = " in the one with fewer" if len(cov_type.clusters) > 1 else ""
            cluster_clause = f" ({cluster_count:,} clusters{qualifier})" if cluster_count else ""
            return f"Standard errors clustered by {names}{cluster_clause}"
        case "hac":
            return f"Newey–West standard errors up to lag {cov_type.lags}"
    return f"{context.robust_errors_name.capitalize()} ({cov_type.kind}) standard errors"


def _build_inference_columns(
    context: ReportContext, estimates: EstimateTable, estimate_header: Text
) -> list[Column]:
    estimate, error, low, high = build_estimate_columns(
        context, estimate_header, Interval.from_estimates(estimates)
    )
    statistic = build_statistic_columns(context, estimates)
    p_value = Column(P, "p", to_float_list(estimates.p_value))
    has_varying_df = len(np.unique(estimates.df[np.isfinite(estimates.df)])) > 1
    if has_varying_df or isinstance(context.model, HasVarianceParameters):
        df = build_df_column(context, to_float_list(estimates.df))
        return [estimate, error, df, *statistic, p_value, low, high]
    return [estimate, error, *statistic, p_value, low, high]


def _layout_rows(context: ReportContext, model: FittedModel) -> tuple[list[int | str], list[Entry]]:
    """Return each table row's key (a coefficient index or placeholder text) and its label.

    A factor's levels, including the reference, are indented under a row with its name.
    """
    design = model.design
    names = context.get_coefficient_labels(design)
    if not model.has_contrasts:
        return list(range(len(names))), list(names)
    rows: list[tuple[int | str, Entry]] = [(0, names[0])] if design.formula.intercept else []
    for term, indices in zip(design.formula.terms, design.term_coefficients, strict=True):
        variable = term.variables[0]
        factor = design.factors.get(variable.key)
        is_expression = not variable.expression.column and not variable.factor
        if factor is None or len(term.variables) > 1 or is_expression:
            rows += [(i, names[i]) for i in indices]
            continue
        index_by_level = {design.get_model_column(i).parts[0][1]: i for i in indices}
        placeholder = "omitted" if factor.sum_coded else "reference"
        rows.append(("", context.format_term(term)))
        rows += [
            (index_by_level.get(level, placeholder), Cell(truncate_name(level), indented=True))
            for level in factor.levels
        ]
    return [row[0] for row in rows], [row[1] for row in rows]
