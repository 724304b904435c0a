"""The Cox family."""

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.models.base import Family
from reportgen.models.cox.model import CoxModel
from reportgen.models.glm.links import LOG
from reportgen.models.response_types import ResponseType
from reportgen.models.scale import EffectScale, Terminology

_HAZARD = Terminology(
    subject="the hazard of {}",
    modelled_quantity="the hazard of this event",
    equation_lhs="log relative hazard of {}",
    link_scale="in log hazard",
    ratio="hazard ratio",
    ratio_symbol="*HR*",
    ratio_in_percent=False,
    ratio_key="hazard",
    unlabelled_response="the event",
    title="Survival analysis: time to {}",
)


def _encode_survival_times(design: Design) -> Design:
    response = design.formula.response
    if design.formula.survival is None:
        raise ReportError(
            "a Cox model needs a time and an event as its response. Write "
            f"Surv({response.formula_text}, EVENT), where EVENT is 1 for an event and 0 if "
            "censored."
        )
    _ = design.follow_up  # validates the times
    if not design.y.any():
        raise ReportError(
            f"{response.name} has no event: all {len(design):,} rows used are censored. Check "
            "which value marks the event, or choose other rows."
        )
    return design


def _flag_invalid_events(y: FloatArray, _: FloatArray | float) -> BoolArray:
    return np.asarray((y != 0) & (y != 1))


def _build_hazard_scale(design: Design) -> EffectScale:
    response = design.formula.survival
    assert response is not None
    return EffectScale(
        _HAZARD,
        response.event or design.formula.response,
        LOG,
        to_natural_log=1.0,
        has_observed_mean=False,
        marks_events=True,
    )


COX = Family(
    name="cox",
    label="Cox",
    response_type=ResponseType(
        _encode_survival_times,
        _flag_invalid_events,
        is_discrete=True,
        has_follow_up=True,
        extensions={
            "prediction": "reportgen.analysis.survival.prediction:SurvivalPrediction",
            "validation": "reportgen.analysis.survival.validation:SurvivalValidation",
            "results": "reportgen.analysis.survival.results:SurvivalResults",
            "findings": "reportgen.analysis.survival.findings:SurvivalFindings",
            "report": "reportgen.report.survival.extension:SurvivalReport",
        },
    ),
    model_classes={"plain": CoxModel},
    build_scale=_build_hazard_scale,
    checks=(
        "proportional_hazards",
        "spline_linearity",
        "clusters",
        "infinite_coefficients",
        "collinearity",
        "score_influence",
        "sample_size",
    ),
)
