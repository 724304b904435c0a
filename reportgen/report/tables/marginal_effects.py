"""The table of average marginal effects of a model with a link function."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.marginal import MAX_LEVELS_AVERAGED, MarginalEffect
from reportgen.analysis.effects.scales import Interval
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Column, Table
from reportgen.inference.estimates import concatenate_estimates
from reportgen.report.context import (
    P,
    ReportContext,
    build_estimate_columns,
    build_statistic_columns,
    to_float_list,
)
from reportgen.report.prose.wording import EffectFormatter

_MAX_ROWS = 50


def build_marginal_effects_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of average marginal effects, if the model of `context` has any."""
    effects, formatter = context.analysis.effects, EffectFormatter(context)
    if not (marginal_effects := effects.marginal_effects):
        return
    in_percentage_points = formatter.terminology.in_percent
    estimates = concatenate_estimates([effect.estimates for effect in marginal_effects])
    estimates = estimates.scale_by(100 if in_percentage_points else 1)
    is_wald = context.inference.traits.has_test_statistics
    notes = [
        f"The mean over the {context.noun.plural} of a derivative or a difference, with all else "
        "as observed"
        f"{', and errors by the delta method' if is_wald else ''}."
    ]
    if any(len(p.levels) > MAX_LEVELS_AVERAGED for p in effects.predictors.values()):
        notes.append(f"A factor of more than {MAX_LEVELS_AVERAGED} levels is left out.")
    if np.isnan(estimates.std_error).any():
        notes.append("A blank marks what the data cannot estimate.")
    response = formatter.response
    quantity = (
        f"the probability of {response}, in percentage points" if in_percentage_points else response
    )
    names = [effect.predictor.name for effect in marginal_effects]
    changes = [_format_change(formatter, effect) for effect in marginal_effects]
    yield Table(
        "marginal-effects",
        f"Average marginal effects on {quantity}",
        (
            Column("Variable", "text", [context.get_label_with_unit(name) for name in names]),
            Column("Change", "text", changes),
            *build_estimate_columns(context, "Effect", Interval.from_estimates(estimates)),
            *build_statistic_columns(context, estimates),
            Column(P, "p", to_float_list(estimates.p_value)),
        ),
        tuple(notes),
        row_limit=_MAX_ROWS,
        row_groups=[context.get_label(name) for name in names],
    )


def _format_change(formatter: EffectFormatter, effect: MarginalEffect) -> str:
    predictor = effect.predictor
    if effect.level is not None and effect.versus is not None:
        return f"{truncate_name(effect.level)} − {truncate_name(effect.versus)}"
    if predictor.shape == "binary":
        low = formatter.format_value(predictor, predictor.low)
        high = formatter.format_value(predictor, predictor.high)
        return f"{low} to {high}"
    return "per unit"
