"""Findings on the fit of the whole model, and on the precision of its predictions."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import Verdict
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import get_leverage_unavailable_reason
from reportgen.models.glm.base import HasDeviance
from reportgen.models.qr_model import HasSumsOfSquares

_STRENGTH_LABELS = ((0.8, "very strong"), (0.5, "strong"), (0.25, "moderate"), (0.05, "weak"))
_DISCRIMINATION_LABELS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "weak"))
_MAX_RATING_VALUES, _MAX_RATING_RANGE, _MIN_ROWS_PER_VALUE = 7, 10, 5
_MAX_SHRINKAGE, _MAX_RELATIVE_SHRINKAGE = 0.1, 0.25


@immutable
class OverallFit(Finding):
    """The overall test, and a rating of R² such as "strong"; "" if a rating would mislead."""

    verdict: Verdict
    strength: str

    kind = "fit"


class LinearProbability(Finding):
    """A straight line is fitted to a response of 0 and 1."""

    kind = "linear_probability"
    is_warning = True


@immutable
class FewWholeValues(Finding):
    """A linear model is fitted to a response that takes only the whole `values`."""

    values: list[int]
    kind = "few_whole_values"


@immutable
class ResidualSpread(Finding):
    """The residual SD of a linear model, for a row of average weight."""

    residual_sd: float

    kind = "precision"


@immutable
class FittedAccuracy(Finding):
    """The accuracy of a likelihood model on its own rows. `discrimination` rates any AUC."""

    discrimination: str

    kind = "precision"


@immutable
class PredictedFit(Finding):
    """Predicted R² and its `outlook` for new rows, which is "validated" if they were tested."""

    r_squared: float
    outlook: Literal["undefined", "validated", "no_better", "shrinks", "dependent", "holds"]

    kind = "predicted_r_squared"

    @property
    def is_warning(self) -> bool:
        return self.outlook in ("no_better", "shrinks")


def find_overall_fit(analysis: Analysis) -> Iterator[Finding]:
    """Yield the overall fit of `analysis`, and whether it is a linear probability model."""
    model, verdict = analysis.model, Verdict(analysis.inference.overall_test, analysis.config.alpha)
    strength = ""
    if isinstance(model, HasSumsOfSquares) and model.parameters.has_constant:
        summary = analysis.inference.fit_statistics
        r_squared = summary.get("r_squared_within", summary["r_squared_adj"])
        # A label based on the adjusted R² would seem to contradict a much larger unadjusted R².
        is_overfitted = not model.parameters.absorbed_rank and r_squared < summary["r_squared"] / 2
        if not (is_overfitted or verdict.is_nonsignificant):
            strength = _choose_label(r_squared, _STRENGTH_LABELS, "very weak")
    if not model.options.repeated:  # whose design and differences are stated instead
        yield OverallFit(verdict, strength)
    if model.scale.is_linear_probability and model.parameters.df_model:
        yield LinearProbability()
    if values := _list_rating_values(model):
        yield FewWholeValues(values)


def _list_rating_values(model: FittedModel) -> list[int]:
    """Return the values of the response of the plain linear `model`, if it could be a rating."""
    design = model.design
    is_plain = isinstance(model, HasSumsOfSquares) and not design.formula.absorbed
    if (
        not (is_plain and design.formula.response.expression.column)
        or np.ptp(design.y[:200]) > _MAX_RATING_RANGE
    ):
        return []
    values = np.unique(design.y)
    is_rating = 2 < len(values) <= min(_MAX_RATING_VALUES, model.n / _MIN_ROWS_PER_VALUE)
    is_rating &= float(np.ptp(values)) <= _MAX_RATING_RANGE and not (values % 1).any()
    return list(map(int, values.tolist())) if is_rating else []


def find_precision(analysis: Analysis) -> Iterator[Finding]:
    """Yield how closely the model of `analysis` fits its rows, and should fit new ones."""
    model, residual_sd = analysis.model, analysis.effects.residual_sd
    if isinstance(model, HasDeviance):
        auc = analysis.inference.fit_statistics.get("auc")
        rating = "" if auc is None else rate_discrimination(auc)
        yield FittedAccuracy(rating)
    if residual_sd is not None and model.design.formula.random:
        yield ResidualSpread(residual_sd)
    if residual_sd is not None and isinstance(model, HasSumsOfSquares):
        yield ResidualSpread(residual_sd)
        has_press = "press" in analysis.diagnostics.summary
        if has_press and not get_leverage_unavailable_reason(model):
            yield from _find_predicted_fit(analysis)


def _find_predicted_fit(analysis: Analysis) -> Iterator[PredictedFit]:
    summary = analysis.diagnostics.summary
    predicted, r_squared = summary["r_squared_pred"], summary["r_squared"]
    if np.isnan(predicted):
        yield PredictedFit(predicted, "undefined")
    elif analysis.validation_metrics.get("n"):
        yield PredictedFit(predicted, "validated")
    elif analysis.model.parameters.df_model:
        if predicted <= 0:
            yield PredictedFit(predicted, "no_better")
        elif r_squared - predicted > min(_MAX_SHRINKAGE, _MAX_RELATIVE_SHRINKAGE * r_squared):
            yield PredictedFit(predicted, "shrinks")
        elif (checks := analysis.check_results) and "independence" in checks.concerns:
            yield PredictedFit(predicted, "dependent")  # a left-out row's correlates stay in
        else:
            yield PredictedFit(predicted, "holds")


def rate_discrimination(concordance: float) -> str:
    """Return a word, such as "fair", for an AUC or other `concordance`."""
    return _choose_label(concordance, _DISCRIMINATION_LABELS, "poor")


def _choose_label(value: float, labels: tuple[tuple[float, str], ...], default: str) -> str:
    """Return the first of `labels` whose threshold `value` reaches, or else `default`."""
    return next((label for threshold, label in labels if value >= threshold), default)
