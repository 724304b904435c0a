"""Survival probabilities of new rows, each at the time that the row states."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.prediction.method import UNSEEN_COMBINATION, PredictionMethod
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import BoolArray, FloatArray, IntArray, combine_codes
from reportgen.data.dataset import Dataset, NumericColumn
from reportgen.data.types.number_levels import parse_decimal
from reportgen.errors import ReportError
from reportgen.formula.expressions import Evaluator
from reportgen.formula.follow_up import FollowUp, to_strata
from reportgen.formula.level_matching import match_levels
from reportgen.formula.new_data import EncodedRows
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import compute_critical_value
from reportgen.inference.rubin import pool_estimates
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.models.cox.baseline import compute_survival_limits


@immutable
class RowHazards:
    """The predictions of a Cox model for new rows. `values` is NaN for a row that has none.

    Attributes:
        follow_up: The rows' times and strata; −1 is a stratum that the model lacks.
        eta: The linear predictors, with the limiting value of any infinite coefficient.
        values: The cumulative hazards over the rows' own times.
        is_finite: Whether a row's hazard is independent of the infinite coefficients.
    """

    follow_up: FollowUp
    eta: FloatArray
    values: FloatArray
    std_errors: FloatArray
    is_finite: BoolArray


class SurvivalPrediction(PredictionMethod):
    """Predicts the probability that each row outlasts its time."""

    def complete_rows(self, inputs: Inputs, rows: Dataset) -> Dataset:
        """Return `rows` with the time column of `inputs`, which defaults to its value of `at`."""
        return _add_prediction_times(inputs, rows)

    def predict(
        self, encoded: EncodedRows, weights: FloatArray | float
    ) -> tuple[PredictedValues, FloatArray]:
        """Return the survival of the `encoded` rows, and no leverage. `weights` are unused."""
        survival = _predict_survival(self.inference, encoded)
        return PredictedValues(survival, None), np.full(len(survival.estimate), np.nan)

    def explain_inestimable(self) -> str:
        """Return the reason why some valid rows have no probability."""
        reason = f"the time is outside the follow-up, or {UNSEEN_COMBINATION}"
        if self.inference.model.parameters.nonfinite_indices:
            return f"{reason}, or the hazard ratio has no finite estimate"
        return reason


def _add_prediction_times(inputs: Inputs, rows: Dataset) -> Dataset:
    assert inputs.resolved.formula.survival is not None
    for name in inputs.resolved.formula.survival.stop.expression.columns:
        if name in rows.columns:
            continue
        times = [parse_decimal(text) for text in inputs.resolved.at.get(name, ())]
        if len(times) != 1 or times[0] is None:
            raise ReportError(
                f"a survival probability is for a stated time, and the rows to predict have no "
                f'"{name}". Add it to each row, or give one time for all as `at` under its name in '
                "variables."
            )
        column = NumericColumn(np.full(len(rows), float(times[0])))
        rows = replace(rows, columns={**rows.columns, name: column})
    return rows


def _predict_survival(inference: Inference, encoded: EncodedRows) -> Interval:
    """Return the probability, by `inference`, that each of the `encoded` rows outlasts its time.

    It is conditional on any start time, and is NaN after the follow-up of the row's stratum.
    """
    parts = [predict_hazards(member, encoded) for member in inference.unpooled]
    hazards, fitted = parts[0], inference.model.design.follow_up
    df: FloatArray | float = np.inf
    if len(parts) > 1:
        values, errors = np.array([[p.values for p in parts], [p.std_errors for p in parts]])
        pooled = pool_estimates(values, errors, inference.model.df_residual)
        hazards = replace(hazards, values=pooled.estimate, std_errors=pooled.std_error)
        df = np.nan_to_num(pooled.df, nan=np.inf)
    last_times = np.full(fitted.strata.max() + 1, -np.inf)
    np.maximum.at(last_times, fitted.strata, fitted.stop)
    is_followed = hazards.follow_up.stop <= last_times[hazards.follow_up.strata]
    values = np.where(is_followed & hazards.is_finite, hazards.values, np.nan)
    critical_value = compute_critical_value(inference.model.options.alpha, df)
    limits = compute_survival_limits(values, critical_value * hazards.std_errors)
    return Interval(np.exp(-values), np.exp(-values) * hazards.std_errors, *limits)


def predict_hazards(inference: Inference, encoded: EncodedRows) -> RowHazards:
    """Return the cumulative hazards, by `inference`, of the `encoded` rows."""
    model = inference.model
    assert isinstance(model, HasBaselineHazard)
    follow_up, linear_map = _encode_follow_up(model, encoded), model.linear_map
    eta, values, std_errors = np.full((3, len(follow_up.stop)), np.nan)
    is_finite = np.zeros(len(values), bool)
    is_estimated, columns = np.isfinite(model.coef), linear_map.columns
    vcov, anchors = inference.vcov[is_estimated][:, is_estimated], _find_anchor_rows(model)
    curves = model.get_clustered_baseline(inference.clustering.codes)
    for rows, block in encoded.iter_blocks():
        strata, centred = follow_up.strata[rows], block - columns.mean_row
        eta[rows] = linear_map.evaluate(centred) + encoded.offset[rows]
        baseline = curves.evaluate(strata, follow_up.stop[rows])
        if follow_up.start is not None:
            baseline = baseline.subtract(curves.evaluate(strata, follow_up.start[rows]))
        gradients = centred * baseline.values[:, None] - baseline.gradients.T @ columns.coordinates
        gradients = gradients[:, is_estimated]
        variances = baseline.variances + np.einsum("ij,ij->i", gradients @ vcov, gradients)
        contrasts = block - model.design.build_matrix(anchors[strata])
        is_identified = (strata >= 0) & columns.is_estimable(contrasts)
        with np.errstate(all="ignore"):
            values[rows] = np.where(is_identified, np.exp(eta[rows]) * baseline.values, np.nan)
            std_errors[rows] = np.exp(eta[rows]) * np.sqrt(variances)
        is_finite[rows] = linear_map.is_estimable(contrasts)
    values[~(follow_up.durations >= 0)] = np.nan
    return RowHazards(follow_up, eta, values, std_errors, is_finite)


def _find_anchor_rows(model: HasBaselineHazard) -> IntArray:
    """Return a fitted row of each stratum of `model`, with an event if there is one.

    A new row has a hazard if its hazard ratio against that row is estimable.
    """
    strata, event_rows = model.design.follow_up.strata, np.flatnonzero(model.design.y)
    anchors = np.zeros(strata.max() + 1, np.intp)
    anchors[strata] = np.arange(model.n)
    anchors[strata[event_rows]] = event_rows
    return anchors


def _encode_follow_up(model: HasBaselineHazard, encoded: EncodedRows) -> FollowUp:
    """Return the times of the `encoded` rows, and their strata under the codes of `model`."""
    design, evaluator = model.design, Evaluator(encoded.columns.__getitem__)
    response = design.formula.survival
    assert response is not None
    stop = evaluator.evaluate_numeric(response.stop.expression)
    start = evaluator.evaluate_numeric(response.start.expression) if response.start else None
    examples = design.sample.take(_find_anchor_rows(model))
    stacked_codes = [np.zeros(len(examples) + len(stop), np.intp)]
    for variable in design.formula.strata:
        fitted = to_strata(Evaluator(examples.get_column).evaluate(variable.expression))
        new = to_strata(evaluator.evaluate(variable.expression))
        codes = np.array([*match_levels(fitted.levels, new.levels), -1])[new.codes]
        stacked_codes.append(np.append(fitted.codes, codes) + 1)
    fitted_codes, new_codes = np.split(combine_codes(*stacked_codes), [len(examples)])
    stratum_by_code = np.full(len(examples) + len(stop), -1)
    stratum_by_code[fitted_codes] = np.arange(len(examples))
    return FollowUp(start, stop, stratum_by_code[new_codes])
