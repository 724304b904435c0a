"""The multinomial family."""

from dataclasses import replace

from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.models.base import Family
from reportgen.models.categorical.response import (
    build_response_type,
    encode_categories,
)
from reportgen.models.glm.links import LOGIT
from reportgen.models.response_types import reject_rows
from reportgen.models.scale import EffectScale, Terminology

_TERMINOLOGY = Terminology(
    subject="the odds of {}",
    verb="are",
    mean="adjusted probability",
    equation_lhs="log odds of {}",
    link_scale="in log odds",
    ratio="odds ratio",
    ratio_symbol="*OR*",
    ratio_in_percent=False,
    ratio_key="odds",
)


def _encode_unordered_categories(design: Design) -> Design:
    """Code the response of `design` as categories, each with an equation but the reference."""
    if design.formula.offsets:
        raise ReportError(
            "a multinomial model has an equation for each category, and an offset cannot say "
            "which of them it belongs to. Enter it as a term."
        )
    if design.categories is None:
        rule = "names categories in a multinomial model, so it must be a word or a whole number"
        fix = "If such values are categories, set `type: categorical` under its name in variables."
        reject_rows(design, design.y % 1 != 0, rule, fix)
    design = encode_categories(design, "Merge the rare ones, or choose another response.")
    assert design.categories is not None
    return replace(design, categories=replace(design.categories, has_equations=True))


def _build_scale(design: Design) -> EffectScale:
    return EffectScale(
        _TERMINOLOGY, design.formula.response, LOGIT, to_natural_log=1.0, has_observed_mean=False
    )


MULTINOMIAL = Family(
    name="multinomial",
    label="multinomial logistic",
    response_type=build_response_type(_encode_unordered_categories),
    model_classes={"plain": "reportgen.models.multinomial.model:MultinomialModel"},
    build_scale=_build_scale,
    checks=(
        "spline_linearity",
        "independence",
        "clusters",
        "absent_categories",
        "collinearity",
        "score_influence",
        "category_counts",
    ),
)
