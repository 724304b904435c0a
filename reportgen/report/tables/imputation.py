"""The tables of missing values and their patterns, and of pooled and complete-case estimates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval, compute_coefficient_ratios
from reportgen.analysis.imputation.completion import Imputation
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import N, P, ReportContext, build_estimate_columns, to_float_list
from reportgen.report.prose.imputation import METHOD_NAMES
from reportgen.report.prose.wording import EffectFormatter

_MAX_ROWS, _MAX_PATTERNS, _MAX_PATTERN_NAMES = 60, 12, 12


def _build_share_column(counts: list[int], total: int) -> Column:
    return Column("%", "statistic", [Cell(100 * count / total, decimals=1) for count in counts])


def build_missing_values_table(context: ReportContext, imputation: Imputation) -> Table:
    """Build the count and the model of each column that `imputation` fills, for `context`."""
    chain, resolved = imputation.chain, context.analysis.inputs.resolved
    auxiliary = resolved.imputation.auxiliary if resolved.imputation else ()
    counts, row_count = [draws.shape[1] for draws in chain.draws.values()], len(imputation.observed)
    labels = [
        context.get_label(name) + (" (auxiliary)" if name in auxiliary else "")
        for name in chain.draws
    ]
    return Table(
        "missing-values",
        f"Missing values in the {context.noun.format_count(row_count)} analysed",
        (
            Column("Variable", "text", labels),
            Column("Observed", "integer", [row_count - count for count in counts]),
            Column("Imputed", "integer", counts),
            _build_share_column(counts, row_count),
            Column("Model", "text", [METHOD_NAMES[m].capitalize() for m in chain.methods.values()]),
        ),
        (
            "Each value is drawn from the variable’s regression on the other predictors, weighted "
            "by the likelihood of the response.",
        ),
        row_limit=_MAX_ROWS,
    )


def build_patterns_table(context: ReportContext, imputation: Imputation) -> Iterator[Table]:
    """Yield the combinations of predictors that rows lack, if `imputation` has several."""
    if len(imputation.predictors) < 2:
        return
    patterns = imputation.patterns
    labels = [
        format_list(map(context.get_label, pattern.names), _MAX_PATTERN_NAMES)
        or "None (complete cases)"
        for pattern in patterns
    ]
    counts = [pattern.row_count for pattern in patterns]
    yield Table(
        "missing-patterns",
        "Patterns of missing predictors",
        (
            Column("Missing", "text", labels),
            Column(N, "integer", counts),
            _build_share_column(counts, len(imputation.observed)),
        ),
        row_limit=_MAX_PATTERNS,
    )


def build_complete_case_table(context: ReportContext) -> Iterator[Table]:
    """Yield the pooled coefficients of `context`, beside those of any fit to its complete cases."""
    model, fit = context.model, context.analysis.complete_case_fit
    pooled, fractions = context.inference.coefficients, context.inference.missing_information
    assert fractions is not None
    has_ratios = compute_coefficient_ratios(model.scale, pooled) is not None
    if not (indices := sorted(model.parameters.get_indices(model.parameters.non_aliased_terms))):
        return
    labels, groups = context.get_coefficient_labels(model.design), model.design.coefficient_terms

    def build_columns(estimates: EstimateTable, spanner: Text) -> list[Column]:
        ratios = compute_coefficient_ratios(model.scale, estimates)
        values = Interval.from_estimates(estimates) if ratios is None else ratios
        header = (
            EffectFormatter(context).terminology.ratio.capitalize() if has_ratios else "Estimate"
        )
        estimate, _, low, high = build_estimate_columns(context, header, values)
        p_value = Column(P, "p", to_float_list(estimates.p_value))
        columns = (estimate, low, high, p_value)
        return [replace(column.take(indices), spanner=spanner) for column in columns]

    pooled_spanner = format_markup("Pooled ({} = {})", N, f"{model.n:,}")
    columns = [
        Column("Term", "text", [labels[i] for i in indices]),
        *build_columns(pooled, pooled_spanner),
        Column(
            "FMI",
            "unit",
            [Cell(f, decimals=2) for f in fractions[indices].tolist()],
            pooled_spanner,
        ),
    ]
    notes = [
        f"Lower and Upper are {context.confidence_level} confidence limits. FMI is the fraction of "
        "missing information: the share of the estimate’s variance that is due to the missing "
        "values."
    ]
    if fit is None or np.isnan(fit.coefficients.estimate[indices]).all():
        notes.append("The complete cases are too few to estimate the same coefficients.")
    else:
        spanner = format_markup("Complete cases ({} = {})", N, f"{fit.effects.model.n:,}")
        columns += build_columns(fit.coefficients, spanner)
    yield Table(
        "complete-cases",
        f"Pooled and complete-case estimates for {context.response_axis_label}",
        tuple(columns),
        tuple(notes),
        row_limit=_MAX_ROWS,
        row_groups=[groups[i] for i in indices],
    )
