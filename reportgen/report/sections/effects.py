"""The effects section: effect sizes, effect plots, adjusted means, contrasts and slopes."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.cycles import estimate_cyclic_effects
from reportgen.analysis.findings.cycles import iter_cyclic_details
from reportgen.analysis.findings.slopes import find_curve_extrema, find_slope_regions
from reportgen.arrays import find_largest_indices
from reportgen.diagnostics.effect_sizes import standardize_coefficients
from reportgen.diagnostics.influence import iter_added_variables
from reportgen.diagnostics.sums_of_squares import Anova
from reportgen.diagnostics.variance_inflation import compute_gvif
from reportgen.document.plots import Axis, Figure, Intervals, Line, Panel, ReferenceLine
from reportgen.document.report import Block, Paragraph
from reportgen.document.tables import Column, Table
from reportgen.document.text import format_markup
from reportgen.document.truncation import select_round_robin
from reportgen.formatting import format_list
from reportgen.models.qr_model import HasSumsOfSquares
from reportgen.report.context import ReportContext, to_float_list
from reportgen.report.findings.base import describe_findings
from reportgen.report.findings.conclusions import format_scope
from reportgen.report.findings.slopes import format_extrema, format_regions
from reportgen.report.plots.effects import EffectPlotBuilder
from reportgen.report.plots.forest import build_forest_plot
from reportgen.report.plots.scatter_panels import (
    BinnedYValues,
    ScatterPlotBuilder,
    choose_column_count,
)
from reportgen.report.plots.surfaces import SurfacePlotBuilder
from reportgen.report.prose.wording import EffectFormatter, format_sentence
from reportgen.report.sections.anova import build_interaction_notes
from reportgen.report.tables.effects import EffectTableBuilder
from reportgen.report.tables.marginal_effects import build_marginal_effects_table
from reportgen.report.tables.variable_tests import VariableTestTableBuilder

TITLE = "Effects"
_MAX_COEFFICIENTS = 20
_MAX_ADDED_VARIABLE_PANELS = 8
_MAX_ROWS = 40
_MAX_REGIONS = 6


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the effect tables and figures for `context`; none for an exact fit or a null model."""
    model = context.model
    if model.is_exact or not model.parameters.df_model:
        return
    has_question = context.config.focal_predictor or context.config.unadjusted
    question_blocks = list(_build_question_blocks(context)) if has_question else []
    yield from question_blocks
    has_focal_table = any(
        isinstance(b, Table) and b.name == "focal-effect" for b in question_blocks
    )
    tables, plots = EffectTableBuilder(context, has_focal_table), EffectPlotBuilder(context)
    if context.analysis.event_study:  # the blocks below would repeat its path
        return
    yield from VariableTestTableBuilder(context).build_tests_table()
    if model.scale.has_coefficient_ratios:
        yield from build_forest_plot(context)
    yield from build_marginal_effects_table(context)
    yield from plots.build_main_effects_figure()
    yield from plots.build_interaction_figures()
    yield from tables.build_means_table()
    yield from tables.build_contrasts_table()
    yield from tables.build_slopes_table()
    yield from _describe_regions(context)
    yield from plots.build_three_way_figures()
    yield from tables.build_three_way_tables()
    yield from SurfacePlotBuilder(context).build_surface_figure()
    yield from _build_effect_size_table(context)
    yield from _build_coefficient_plot(context)
    if isinstance(model, HasSumsOfSquares) and context.inference.traits.has_row_influence:
        yield from _build_added_variable_figure(context, model)


def _build_question_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the blocks of `context` for `focal_predictor`, `unadjusted` and `subgroups`."""
    from reportgen.report.plots.subgroups import build_subgroup_figures
    from reportgen.report.tables.event_study import build_event_study_table
    from reportgen.report.tables.focal import build_focal_table
    from reportgen.report.tables.subgroups import build_subgroup_table
    from reportgen.report.tables.unadjusted import build_unadjusted_table

    yield from build_event_study_table(context)
    yield from build_focal_table(context)
    yield from build_unadjusted_table(context)
    yield from build_subgroup_figures(context)
    yield from build_subgroup_table(context)


def _describe_regions(context: ReportContext) -> Iterator[Paragraph]:
    """Yield paragraphs on any Johnson–Neyman regions, turning points and cycles."""
    formatter, effects = EffectFormatter(context), context.analysis.effects
    results = [result for result in context.analysis.johnson_neyman if result.is_reportable]
    results = [result for result in results if not effects.is_covariate(result.variable.name)]
    sentences = [
        format_sentence(
            f"{format_scope(context, regions.scope)}the slope of "
            f"{context.get_label(result.variable.name)} is {format_regions(formatter, regions)}"
        )
        for result in results[:_MAX_REGIONS]
        if (regions := find_slope_regions(effects, result.variable, result.moderator))
    ]
    sentences += [
        f"The curve in {context.get_label(name)} {format_extrema(formatter, extrema)}."
        for name, curve in effects.predictors.items()
        if not effects.is_covariate(name) and (extrema := find_curve_extrema(effects, curve))
    ]
    if sentences:
        yield Paragraph(" ".join(sentences))
    for name, effect in estimate_cyclic_effects(effects).items():
        if effects.is_covariate(name):
            continue
        if text := describe_findings(context, iter_cyclic_details(effects, effect)):
            yield Paragraph(format_markup("**{}.** {}", context.get_label(name), text))


def _build_effect_size_table(context: ReportContext) -> Iterator[Table]:
    design, anova = context.model.design, context.diagnostics.find(Anova)
    if anova is None:
        return
    gvif = compute_gvif(anova.model, list(design.coding.term_columns))
    df_values = [row.seq_df for row in anova.terms]
    scaled_gvif = [g ** (0.5 / df) if df else None for g, df in zip(gvif, df_values, strict=True)]
    gvif_columns = (
        Column("GVIF", "statistic", gvif),
        Column("Scaled GVIF", "statistic", scaled_gvif),
    )
    notes = [
        "Partial η² is a term’s share of the variation that the other terms leave unexplained.",
        *build_interaction_notes(design, anova.ss_type),
    ]
    if design.formula.is_centred:
        notes.append(
            "GVIF is the variance inflation of a whole term; scaled, it is the factor by "
            "which collinearity widens an interval."
        )
    yield Table(
        "effect-sizes",
        "Effect size and collinearity of each term",
        (
            Column("Term", "text", [context.format_term(term) for term in design.formula.terms]),
            Column(context.df_header, "integer", df_values),
            Column(
                "Partial η²",
                "unit",
                [anova.compute_partial_eta_squared(r.adj_ss) for r in anova.terms],
            ),
            *(gvif_columns if design.formula.is_centred else ()),
        ),
        tuple(notes),
        row_limit=_MAX_ROWS,
    )


def _find_standalone_coefficients(context: ReportContext) -> list[int]:
    """Return the indices of the coefficients whose term is a variable's entire effect.

    With an interaction or a square, a coefficient depends on the origin and would mislead in a
    plot.
    """
    design, identified = context.model.design, context.analysis.effects.identified_predictors
    terms = {p.terms[0] for p in identified if len(p.terms) == 1 and p.shape != "curve"}
    main_effect_terms = (i for i in sorted(terms) if len(design.formula.terms[i].variables) == 1)
    errors = context.inference.coefficients.std_error
    return [
        c for i in main_effect_terms for c in design.term_coefficients[i] if np.isfinite(errors[c])
    ]


def _build_coefficient_plot(context: ReportContext) -> Iterator[Figure]:
    beta, design = standardize_coefficients(context.inference), context.model.design
    candidates = np.array(_find_standalone_coefficients(context), int)
    if beta is None or len(candidates) < 2:
        return
    terms = [design.get_model_column(i).term for i in candidates]
    magnitudes = to_float_list(np.abs(beta.estimate[candidates]))
    indices = candidates[select_round_robin(terms, _MAX_COEFFICIENTS, magnitudes)]
    estimates = beta.take(indices)
    names = np.array(context.get_coefficient_labels(design), object)[indices]
    positions = np.arange(len(indices), dtype=float)
    intervals = Intervals(
        positions, estimates.estimate, estimates.ci_low, estimates.ci_high, horizontal=True
    )
    max_index = int(np.argmax(np.abs(estimates.estimate)))
    max_estimate = context.format_number(estimates.estimate[max_index])
    notes = []
    if len(indices) < len(candidates):
        notes.append(f"Shown are {len(indices)} of the {len(candidates):,}.")
    if len(candidates) < np.isfinite(beta.std_error).sum():
        notes.append("Terms that belong to an interaction or a curve are left out.")
    yield Figure(
        "coefficient-plot",
        f"Standardised coefficients with {context.confidence_level} confidence intervals",
        "A dot and interval for each coefficient, in standard deviations. "
        f"{names[max_index]} is the largest, at {max_estimate}; "
        f"{estimates.significant.sum()} of {len(indices)} intervals exclude zero.",
        (
            Panel(
                Axis("Standardised coefficient"),
                Axis("", tuple(names)),
                (ReferenceLine(x=0), intervals),
            ),
        ),
        columns=1,
        shape="list",
        notes=tuple(notes),
    )


def _build_added_variable_figure(
    context: ReportContext, model: HasSumsOfSquares
) -> Iterator[Figure]:
    design = model.design
    candidates = np.array([g[0] for g in design.term_coefficients if len(g) == 1], int)
    candidates = np.intersect1d(candidates, _find_standalone_coefficients(context)).astype(int)
    has_other_terms = model.parameters.df_model >= (1 if model.parameters.absorbed_rank else 2)
    if not len(candidates) or not has_other_terms:
        return
    abs_t = np.abs(context.inference.coefficients.statistic[candidates])
    indices = np.sort(candidates[find_largest_indices(abs_t, _MAX_ADDED_VARIABLE_PANELS)])
    names, plots, panels = context.get_coefficient_labels(design), ScatterPlotBuilder(context), []
    added_variables = iter_added_variables(model, indices)
    for i, (x, y) in zip(indices, added_variables, strict=True):
        x_range = np.array([x.min(), x.max()], float)
        scatter_layers = plots.build_scatter_layers(x, BinnedYValues(y))
        layers = (scatter_layers[0], Line(x_range, model.coef[i] * x_range), *scatter_layers[1:])
        panels.append(
            Panel(Axis(f"{names[i]} | others"), Axis(f"{context.response_label} | others"), layers)
        )
    absorbed_clause = " and the absorbed effects" if model.parameters.absorbed_rank else ""
    notes = [
        f"Both axes show what the other terms{absorbed_clause} leave unexplained, and the slope "
        "of the line is the coefficient."
    ]
    if len(indices) < len(candidates):
        notes.append(f"Shown are the {len(indices)} of {len(candidates):,} with the largest t.")
    yield Figure(
        "added-variables",
        "Added-variable plots",
        f"{context.response_label} against {format_list(names[i] for i in indices)}, each after "
        "the other predictors are taken out of both, with a line whose slope is the coefficient.",
        tuple(panels),
        choose_column_count(panels),
        notes=tuple(notes),
    )
