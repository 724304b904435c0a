"""The logistic, Poisson and negative binomial families."""

from collections.abc import Collection

from reportgen.formula.design import Design
from reportgen.models.glm.amounts import build_amount_scale
from reportgen.models.glm.base import GLMFamily
from reportgen.models.glm.likelihoods import Logistic, Poisson
from reportgen.models.glm.links import LOG, LOGIT
from reportgen.models.glm.model import GeneralizedLinearModel
from reportgen.models.glm.negative_binomial import NegativeBinomialModel
from reportgen.models.glm.poisson_limit import NegativeBinomialFamily
from reportgen.models.response_types import (
    COUNTS,
    COUNTS_OR_AMOUNTS,
    EVENTS,
    has_amount_response,
    has_binary_response,
)
from reportgen.models.scale import EffectScale, Terminology

_ODDS = Terminology(
    subject="the odds of {}",
    verb="are",
    mean="adjusted probability",
    modelled_quantity="the odds of such an event",
    equation_lhs="log odds of {}",
    link_scale="in log odds",
    in_percent=True,
    ratio="odds ratio",
    ratio_symbol="*OR*",
    ratio_in_percent=False,
    ratio_key="odds",
)
_RISK = Terminology(
    subject="the risk of {}",
    mean="adjusted risk",
    modelled_quantity="the risk of such an event",
    equation_lhs="log risk of {}",
    link_scale="on the log scale",
    in_percent=True,
    ratio="risk ratio",
    ratio_symbol="*RR*",
    ratio_in_percent=False,
    ratio_key="risk",
)
_COUNT = Terminology(
    subject="the rate of {}",
    modelled_quantity="this count",
    equation_lhs="log mean of {}",
    link_scale="on the log scale",
    ratio="rate ratio",
    ratio_symbol="*IRR*",
)
_RATE = Terminology(
    subject="the rate of {}",
    mean="adjusted rate",
    modelled_quantity="its rate {}",
    equation_lhs="log mean of {}",
    link_scale="on the log scale",
    is_rate=True,
    ratio="rate ratio",
    ratio_symbol="*IRR*",
    ratio_key="rate",
)
_MIXED = "reportgen.models.glmm.families"
_SHARED_CHECKS = (
    "independence",
    "clusters",
    "separation",
    "collinearity",
    "outliers",
    "sample_size",
)
_COUNT_CHECKS = ("linearity", "dispersion", "zero_counts", *_SHARED_CHECKS)


def _build_logit_scale(design: Design) -> EffectScale:
    return EffectScale(_ODDS, design.formula.response, LOGIT, to_natural_log=1.0)


def _build_log_scale(design: Design) -> EffectScale:
    """Report a response with an offset as a rate, one of 0 and 1 as a risk, and else as a count."""
    if has_amount_response(design):
        return build_amount_scale(design)
    if design.formula.offsets:
        terminology = _RATE
    else:
        terminology = _RISK if has_binary_response(design) else _COUNT
    return EffectScale(terminology, design.formula.response, LOG, to_natural_log=1.0)


def _propose_overdispersed_family(_: Design, concerns: Collection[str]) -> list[str]:
    return ["negative_binomial"] if {"dispersion", "zeros"}.intersection(concerns) else []


LOGISTIC = GLMFamily(
    name="logistic",
    label="logistic",
    response_type=EVENTS,
    model_classes={"plain": GeneralizedLinearModel, "random": f"{_MIXED}:LogisticMixedModel"},
    likelihood=Logistic(),
    build_scale=_build_logit_scale,
    checks=("linearity", "calibration", "dispersion", *_SHARED_CHECKS),
)
POISSON = GLMFamily(
    name="poisson",
    label="Poisson",
    response_type=COUNTS_OR_AMOUNTS,
    model_classes={
        "plain": GeneralizedLinearModel,
        "absorbed": "reportgen.models.glm.absorbed:AbsorbedGLM",
        "random": f"{_MIXED}:PoissonMixedModel",
    },
    likelihood=Poisson(LOG),
    build_scale=_build_log_scale,
    checks=_COUNT_CHECKS,
    propose_alternatives=_propose_overdispersed_family,
)
NEGATIVE_BINOMIAL = NegativeBinomialFamily(
    name="negative_binomial",
    label="negative binomial",
    response_type=COUNTS,
    model_classes={
        "plain": NegativeBinomialModel,
        "random": f"{_MIXED}:NegativeBinomialMixedModel",
    },
    likelihood=Poisson(LOG),
    limit=POISSON,
    build_scale=_build_log_scale,
    checks=_COUNT_CHECKS,
)
