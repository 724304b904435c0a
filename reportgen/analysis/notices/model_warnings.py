"""Warnings that a fitted model may not be the one that was intended."""

from collections.abc import Iterator

from reportgen.analysis.notices.separation import describe_separation
from reportgen.formatting import format_list
from reportgen.formula.time_index import compute_unit_codes
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasSeparation, HasWarnings

_MIN_DYNAMIC_PANEL_PERIODS = 30  # the bias is about −(1 + ρ) / periods


def iter_model_warnings(model: FittedModel) -> Iterator[str]:
    """Yield the text of each warning about `model`."""
    if isinstance(model, HasSeparation) and model.separated_mask.any():
        yield describe_separation(model)
    yield from (text for _, text in iter_identified_warnings(model))


def iter_identified_warnings(model: FittedModel) -> Iterator[tuple[str, str]]:
    """Yield the identifier and text of each warning that `model` gives, or that its lags need."""
    if isinstance(model, HasWarnings):
        yield from model.iter_warnings()
    if text := _describe_short_dynamic_panel(model):
        yield "short_dynamic_panel", text


def _describe_short_dynamic_panel(model: FittedModel) -> str:
    """Describe Nickell's (1981) bias, if `model` lags the response within few periods per unit."""
    formula, time = model.design.formula, model.options.time
    if not (formula.response_lags and time and time.unit):
        return ""
    effect_columns = {*formula.absorbed_columns, *formula.group_columns, *formula.predictor_columns}
    period_count = model.n / (compute_unit_codes(model.design.sample, time.unit).max() + 1)
    if period_count >= _MIN_DYNAMIC_PANEL_PERIODS or not effect_columns.issuperset(time.unit):
        return ""
    return (
        f"The model has a lag of the response and an effect for each {format_list(time.unit)}, "
        f"with about {period_count:.0f} periods for each. In so short a panel the coefficient of "
        "the lag is biased, and so are those of predictors that are correlated with it. Remove "
        "the lag, or use an estimator for dynamic panels, such as Arellano and Bond’s, in "
        "another program."
    )
