"""The linear family."""

import ast
import math
from collections.abc import Collection
from dataclasses import replace

from reportgen.formula.design import Design
from reportgen.models.base import Family
from reportgen.models.linear.fixed_effects import FixedEffectsModel
from reportgen.models.linear.model import LinearModel
from reportgen.models.response_types import NUMBERS, has_binary_response
from reportgen.models.scale import EffectScale, Terminology

_LOG_OF_BASE = {"log": 1.0, "log2": math.log(2), "log10": math.log(10), "log1p": 1.0}
_PROBABILITY = Terminology("the probability of {}", mean="adjusted probability", in_percent=True)
_GEOMETRIC_MEAN = Terminology(mean="adjusted geometric mean", ratio="ratio")


def build_identity_scale(design: Design) -> EffectScale:
    """Return the scale of `design` without a link. A logged response is reported as ratios."""
    response = design.formula.response
    function, argument = response.call or ("", response.expression)
    if log_of_base := _LOG_OF_BASE.get(function):
        if function == "log1p":
            plus_one = ast.BinOp(argument.node, ast.Add(), ast.Constant(1))
            argument = argument.get_subexpression(plus_one)
        unlogged_response = replace(response, name=argument.text, expression=argument)
        return EffectScale(_GEOMETRIC_MEAN, unlogged_response, to_natural_log=log_of_base)
    return EffectScale(_PROBABILITY if has_binary_response(design) else Terminology(), response)


def _propose_alternatives(design: Design, _: Collection[str]) -> list[str]:
    """Propose a logistic model for 0 and 1, a count model for counts, and gamma for amounts."""
    y = design.y
    if has_binary_response(design):
        return ["logistic"]
    is_plain_column = design.formula.response.expression.column and design.offset is None
    if is_plain_column and y.min() == 0 and not (y % 1).any():
        return ["poisson", "negative_binomial"]
    return ["gamma"] if is_plain_column and y.min() > 0 else []


LINEAR = Family(
    name="linear",
    label="linear",
    response_type=NUMBERS,
    model_classes={
        "plain": LinearModel,
        "absorbed": FixedEffectsModel,
        "random": "reportgen.models.mixed.model:LinearMixedModel",
        "repeated": "reportgen.models.repeated.model:RepeatedMeasuresModel",
        "instrumented": "reportgen.models.iv.model:TwoStageModel",
        "instrumented_absorbed": "reportgen.models.iv.model:AbsorbedTwoStageModel",
    },
    build_scale=build_identity_scale,
    checks=(
        "linearity",
        "constant_variance",
        "normality",
        "independence",
        "clusters",
        "collinearity",
        "outliers",
        "sample_size",
    ),
    propose_alternatives=_propose_alternatives,
)
