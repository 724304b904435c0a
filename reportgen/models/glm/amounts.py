"""The scale of a log-linear model of an amount, such as a cost or the value of a trade flow."""

from dataclasses import replace

from reportgen.formula.design import Design
from reportgen.models.glm.links import LOG
from reportgen.models.scale import EffectScale, Terminology

_AMOUNT = Terminology(
    subject="the mean {}",
    row_value="the amount",
    modelled_quantity="its mean",
    equation_lhs="log mean of {}",
    link_scale="on the log scale",
    ratio="mean ratio",
    ratio_symbol="mean ratio",
    ratio_key="mean",
)
_AMOUNT_PER_EXPOSURE = replace(
    _AMOUNT,
    subject="the rate of {}",
    mean="adjusted rate",
    modelled_quantity="its rate {}",
    is_rate=True,
    ratio="rate ratio",
    ratio_symbol="rate ratio",
    ratio_key="rate",
)


def build_amount_scale(design: Design) -> EffectScale:
    """Return the scale of `design`, whose effects are ratios of means or, with an offset, rates."""
    terminology = _AMOUNT_PER_EXPOSURE if design.formula.offsets else _AMOUNT
    return EffectScale(terminology, design.formula.response, LOG, to_natural_log=1.0)
