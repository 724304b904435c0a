"""The random effects section: variance components, their tests, and the groups' plots."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.diagnostics.variance_components import (
    Bounded,
    InterceptOnlyFit,
    RandomTermTest,
    RandomTermTests,
    VarianceComponents,
)
from reportgen.document.report import Block
from reportgen.document.tables import Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import NumberKind, format_list
from reportgen.models.random_effects import HasRandomEffects
from reportgen.report.context import P, ReportContext
from reportgen.report.plots.random_effects import build_caterpillar_figure, build_group_lines_figure
from reportgen.report.prose.random_effects import (
    format_component,
    format_grouping,
    list_effect_labels,
)

TITLE = "Random effects"
REQUIRES = HasRandomEffects
_BLANK_LIMITS_NOTE = "An estimate at or near the boundary of its range has no interval."


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tables and figures of the random terms of the model of `context`."""
    table = context.diagnostics.get(VarianceComponents)
    yield build_components_table(context, table)
    if table.correlations:
        yield _build_correlations_table(context, table)
    yield _build_tests_table(context, context.diagnostics.get(RandomTermTests).tests)
    yield from build_caterpillar_figure(context)
    yield from build_group_lines_figure(context)


def _build_bounded_columns(
    context: ReportContext, header: Text, kind: NumberKind, values: Sequence[Bounded]
) -> list[Column]:
    spanner = f"{context.confidence_level} CI"
    return [
        Column(header, kind, [value.estimate for value in values]),
        Column("Lower", kind, [value.low for value in values], spanner),
        Column("Upper", kind, [value.high for value in values], spanner),
    ]


def build_components_table(context: ReportContext, table: VarianceComponents) -> Table:
    """Build the table of the variances and SDs in `table`, with the labels of `context`."""
    model, null_fit = context.model, context.diagnostics.find(InterceptOnlyFit)
    labels = [format_component(context, component) for component in table.components]
    counts: list[int] = [component.effects.design.level_count for component in table.components]
    sds = [component.sd for component in table.components]
    null_sds = [null_fit.get_sd(c) if null_fit else np.nan for c in table.components]
    notes = ["The intervals are Wald intervals for the log of the SD."]
    if table.residual_sd:
        labels.append("Residual")
        counts.append(model.n)
        sds.append(table.residual_sd)
        null_sds.append(null_fit.model.fit_statistics["s"] if null_fit else np.nan)
        if model.design.weights is not None:
            notes.append("The residual SD is for a row of weight 1.")
    if any(np.isnan(sd.low) for sd in sds):
        notes.append(_BLANK_LIMITS_NOTE)
    if any(term.intercept and term.terms for term in model.design.formula.random):
        notes.append("An intercept’s SD is where the predictors of its random slopes are 0.")
    if model.scale.has_link:
        notes.append(f"The effects are {model.scale.terminology.link_scale}.")
    columns = [
        Column("Component", "text", labels),
        Column("Count", "integer", counts),
        Column("Variance", "rough", [sd.estimate**2 for sd in sds]),
        *_build_bounded_columns(context, "SD", "rough", sds),
    ]
    if null_fit:
        columns.append(Column("Null model’s SD", "rough", null_sds))
    return Table("variance-components", "Variance components", tuple(columns), tuple(notes))


def _build_correlations_table(context: ReportContext, table: VarianceComponents) -> Table:
    labels = []
    for row in table.correlations:
        names = list_effect_labels(context, row.effects.design)
        pair = format_list(names[i] for i in row.indices)
        labels.append(f"{format_grouping(context, row.effects.design)}: {pair}")
    values = [row.r for row in table.correlations]
    notes = ["The intervals are Wald intervals on Fisher’s scale."]
    if any(np.isnan(value.low) for value in values):
        notes.append(_BLANK_LIMITS_NOTE)
    return Table(
        "random-correlations",
        "Correlations of the random effects",
        (
            Column("Effects", "text", labels),
            *_build_bounded_columns(context, format_markup("*r*"), "unit", values),
        ),
        tuple(notes),
    )


def _format_removed_part(context: ReportContext, row: RandomTermTest) -> str:
    slopes = (row.slope,) if row.slope else row.term.terms
    parts = [f"slope of {context.format_plain_term(slope)}" for slope in slopes]
    if row.term.intercept and not row.slope:
        parts.insert(0, "intercept")
    return f"{context.format_plain_term(row.term.group)}: {format_list(parts)}"


def _build_tests_table(context: ReportContext, rows: Sequence[RandomTermTest]) -> Table:
    note = format_markup(
        "Each test compares the model with a refit that lacks those effects. A variance cannot be "
        "negative, so *p* is from an equal mixture of χ² on these degrees of freedom and on one "
        "fewer. A term that reflects the design belongs in the model whatever its test."
    )
    return Table(
        "random-tests",
        "Likelihood-ratio tests of the random effects",
        (
            Column("Effects removed", "text", [_format_removed_part(context, r) for r in rows]),
            Column(context.df_header, "integer", [row.test.df for row in rows]),
            Column("χ²", "f", [row.test.statistic for row in rows]),
            Column(P, "p", [row.test.p_value for row in rows]),
        ),
        (note,),
    )
