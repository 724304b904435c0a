"""The gamma family."""

from dataclasses import replace

from reportgen.arrays import BoolArray, FloatArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.models.gamma.likelihood import Gamma
from reportgen.models.gamma.model import AbsorbedGammaModel, GammaModel
from reportgen.models.glm.amounts import build_amount_scale
from reportgen.models.glm.base import GLMFamily
from reportgen.models.response_types import ResponseType, has_categorical_response, reject_rows


def _encode_positive_amounts(design: Design) -> Design:
    if has_categorical_response(design):
        raise ReportError(
            f'"{design.formula.response.name}" holds two categories, and a gamma model needs a '
            "positive amount. Set `family: logistic`, or choose a numeric column.",
            key=("family",),
        )
    rule = "must be above 0 in a gamma model"
    reject_rows(
        design, design.y < 0, rule, "Correct it, or list it under `missing` if it is a code."
    )
    fix = (
        "For an amount with zeros, set `family: poisson` with `standard_errors: HC1`, which also "
        "gives ratios of means."
    )
    reject_rows(design, design.y == 0, rule, fix)
    return replace(design, outcomes=None) if design.outcomes else design


def _flag_nonpositive_values(y: FloatArray, _: FloatArray | float) -> BoolArray:
    return y <= 0


GAMMA = GLMFamily(
    name="gamma",
    label="gamma",
    response_type=ResponseType(_encode_positive_amounts, _flag_nonpositive_values),
    model_classes={"plain": GammaModel, "absorbed": AbsorbedGammaModel},
    likelihood=Gamma(),
    build_scale=build_amount_scale,
    checks=(
        "linearity",
        "constant_variance",
        "independence",
        "clusters",
        "collinearity",
        "outliers",
        "sample_size",
    ),
)
