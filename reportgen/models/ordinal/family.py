"""The ordinal family."""

from collections.abc import Collection
from dataclasses import replace

from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.formula.sample import format_row_numbers
from reportgen.models.base import Family
from reportgen.models.categorical.response import (
    build_response_type,
    encode_categories,
)
from reportgen.models.glm.links import LOGIT
from reportgen.models.scale import EffectScale, Terminology

_TERMINOLOGY = Terminology(
    subject="the odds of a higher category of {}",
    verb="are",
    mean="adjusted probability",
    equation_lhs="log odds of {} above a threshold",
    link_scale="in log odds",
    ratio="cumulative odds ratio",
    ratio_symbol="*OR*",
    ratio_in_percent=False,
    ratio_key="cumulative_odds",
)


def _encode_ordered_categories(design: Design) -> Design:
    """Code the response of `design` in its stated order. The thresholds replace the intercept."""
    design = encode_categories(
        design, "For a measurement set `family: linear`, or else group its values."
    )
    assert design.categories is not None
    if not design.categories.has_stated_order:
        name, levels = design.formula.response.name, design.categories.levels
        location = format_row_numbers(design.sample.row_numbers[:1])
        raise ReportError(
            f'"{name}" holds words, such as "{levels[int(design.y[0])]}" in {location}, and '
            "nothing states their order. Under its name in variables, list "
            f"{format_list(levels, 12)} as `levels`, from the lowest to the highest. If they have "
            "no order, set `family: multinomial`.",
            key=("family",),
        )
    return replace(design, formula=replace(design.formula, intercept=False, implicit_constant=True))


def _build_scale(design: Design) -> EffectScale:
    return EffectScale(
        _TERMINOLOGY, design.formula.response, LOGIT, to_natural_log=1.0, has_observed_mean=False
    )


def _propose_unordered_family(design: Design, concerns: Collection[str]) -> list[str]:
    return ["multinomial"] if "proportional_odds" in concerns and design.offset is None else []


ORDINAL = Family(
    name="ordinal",
    label="proportional-odds logistic",
    response_type=build_response_type(_encode_ordered_categories),
    model_classes={"plain": "reportgen.models.ordinal.model:OrdinalModel"},
    build_scale=_build_scale,
    checks=(
        "proportional_odds",
        "spline_linearity",
        "independence",
        "clusters",
        "absent_categories",
        "collinearity",
        "score_influence",
        "category_counts",
    ),
    propose_alternatives=_propose_unordered_family,
)
