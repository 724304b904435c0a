"""The tables of a mediation analysis: its effects, and the mediators' models."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.mediation.estimation import MediatedEffect, Mediation
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.inference.estimates import EstimateTable, concatenate_estimates
from reportgen.report.context import P, ReportContext, build_estimate_columns, to_float_list
from reportgen.report.prose.mediation import (
    describe_resampling,
    format_condition,
    format_moderator_change,
    list_node_labels,
)
from reportgen.report.sections.coefficients import describe_standard_errors

_MAX_ROWS = 60

_RowGroup = tuple[Text, Sequence[str], EstimateTable]  # a heading, and its labelled rows


def build_effects_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of the indirect, direct and total effects of `context`, if it has any."""
    if (mediation := context.analysis.mediation) is None:
        return
    by_heading: dict[str, list[MediatedEffect]] = {}
    for name, effects in (
        ("Indirect effect", mediation.indirect),
        ("Total indirect effect", mediation.total_indirect if len(mediation.paths) > 1 else []),
        ("Direct effect", mediation.direct),
        ("Total effect", mediation.total),
        ("Index of moderated mediation", mediation.moderation_index),
    ):
        for effect in effects:
            path = " → ".join(map(context.format_plain_variable, effect.through))
            by_heading.setdefault(f"{name} through {path}" if path else name, []).append(effect)
    groups = [
        (
            heading,
            [_format_row_label(context, mediation, effect) for effect in effects],
            concatenate_estimates([effect.estimates for effect in effects]),
        )
        for heading, effects in by_heading.items()
    ]
    focal = list_node_labels(context, mediation)[0]
    caption = f"Indirect, direct and total effects of {focal} on {context.response_axis_label}"
    yield _build_table(
        context, "mediation", caption, "Effect", groups, [*_iter_effect_notes(context, mediation)]
    )


def _format_row_label(context: ReportContext, mediation: Mediation, effect: MediatedEffect) -> str:
    edge, parts = mediation.direct_edge, []
    if effect.level is not None:
        parts.append(
            " − ".join(map(truncate_name, (effect.level, edge.levels[edge.reference_index])))
        )
    if effect.moderator:
        parts.append(format_moderator_change(context, effect))
    if effect.at:
        parts.append(format_condition(context, mediation, effect, "="))
    return ", ".join(parts)


def _iter_effect_notes(context: ReportContext, mediation: Mediation) -> Iterator[Text]:
    focal = list_node_labels(context, mediation)[0]
    if mediation.direct_edge.levels:
        yield f"Each effect is a difference between two levels of {focal}."
    else:
        yield f"Each effect is for one unit of {focal}."
    numeric = [name for name, p in mediation.moderators.items() if len(p.typical_values) > 2]
    by_default = [name for name in numeric if name not in context.analysis.inputs.resolved.at]
    if names := format_list(
        context.get_label(name) for name in by_default if not mediation.moderators[name].is_factor
    ):
        yield (
            f"The values of {names} are the mean and one SD on each side, within the data’s range."
        )
    resampling = describe_resampling(context, mediation)
    if not context.inference.traits.has_test_statistics:
        yield format_markup("All have {}, which the *p*-values invert.", resampling)
        return
    errors = describe_standard_errors(context, context.inference).removesuffix(";")
    yield format_markup(
        "The direct {} *t* {}, with {}. The others have {}, which their *p*-values invert.",
        "and total effects have" if mediation.has_total_model else "effect has a",
        "intervals" if mediation.has_total_model else "interval",
        errors[0].lower() + errors[1:],
        resampling,
    )


def build_mediator_models_table(context: ReportContext) -> Iterator[Table]:
    """Yield the coefficients of each mediator's model in `context`, if it has any."""
    if (mediation := context.analysis.mediation) is None:
        return
    groups: list[_RowGroup] = []
    for mediator, equation in zip(mediation.mediators, mediation.equations, strict=False):
        r_squared = context.format_number(equation.model.fit_statistics["r_squared"], "share")
        heading = format_markup(
            "{} (*R*² = {})", context.format_plain_variable(mediator), r_squared
        )
        labels = context.get_coefficient_labels(equation.model.design)
        groups.append((heading, labels, equation.inference.coefficients))
    note = (
        f"{describe_standard_errors(context, context.inference)} each model is fitted to the same "
        f"{context.noun.format_count(context.model.n)} as that of {context.response_label}."
    )
    caption = f"Coefficients for the mediator{'s' if len(groups) > 1 else ''}"
    yield _build_table(context, "mediator-models", caption, "Mediator and term", groups, [note])


def _build_table(
    context: ReportContext,
    name: str,
    caption: str,
    stub_header: str,
    groups: Sequence[_RowGroup],
    notes: Sequence[Text],
) -> Table:
    """Build a table of `groups`. A group whose only row has no label shares its heading's row."""
    stub: list[Entry] = []
    tables, row_groups = [], list[str | None]()
    for i, (heading, labels, estimates) in enumerate(groups):
        stub.append(heading)
        row_groups.append(None)
        if any(labels):
            stub += [Cell(label, indented=True) for label in labels]
            row_groups += [str(i)] * len(labels)
            tables.append(estimates.take([0]).scale_by(np.nan))
        tables.append(estimates)
    rows = concatenate_estimates(tables)
    header = format_markup("*b*") if context.number_style.apa else "Estimate"
    return Table(
        name,
        caption,
        (
            Column(stub_header, "text", stub),
            *build_estimate_columns(context, header, Interval.from_estimates(rows)),
            Column(P, "p", to_float_list(rows.p_value)),
        ),
        tuple(notes),
        row_limit=_MAX_ROWS,
        row_groups=row_groups,
    )
