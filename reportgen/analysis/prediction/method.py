"""The prediction of encoded rows, and the extension point at which a response replaces it."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import Dataset
from reportgen.formula.new_data import EncodedRows
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import EstimateTable, compute_critical_value
from reportgen.models.capabilities import HasAbsorbedEffects, HasErrorVariance
from reportgen.models.glmm.base import HasMarginalLikelihood
from reportgen.models.random_effects import HasRandomEffects

UNSEEN_COMBINATION = "the fitted rows hold no such combination of values"


@immutable
class PredictionMethod:
    """Predicts the response's mean by `inference`."""

    inference: Inference

    def complete_rows(self, inputs: Inputs, rows: Dataset) -> Dataset:
        """Return the new `rows`, with any columns for which `inputs` has a default."""
        return rows

    def predict(
        self, encoded: EncodedRows, weights: FloatArray | float
    ) -> tuple[PredictedValues, FloatArray]:
        """Return the predictions for the `encoded` rows, and each row's leverage or NaN.

        `weights` scale the prediction intervals.
        """
        inference, model = self.inference, self.inference.model
        columns = np.full((6, len(encoded.problem_indices)), np.nan)
        estimate, std_error, df, low, high, leverage = columns
        for rows, block in encoded.iter_blocks():
            table, leverage[rows] = _predict_block(inference, encoded, rows, block)
            columns[:5, rows] = (
                table.estimate,
                table.std_error,
                table.df,
                table.ci_low,
                table.ci_high,
            )
        observation = None
        if isinstance(model, HasErrorVariance) and inference.traits.has_prediction_intervals:
            fits = (fit for fit in inference.fits if isinstance(fit, HasErrorVariance))
            total = sum(fit.compute_error_variance(weights, encoded.columns) for fit in fits)
            error = np.sqrt(std_error**2 + total / len(inference.fits))
            margin = compute_critical_value(model.options.alpha, df) * error
            observation = Interval(estimate, error, estimate - margin, estimate + margin)
        link = model.scale.link
        # The limits are transformed, and the error is the delta method's.
        with np.errstate(all="ignore"):
            mean_error = link.derivative(estimate) * std_error
            mean = Interval(
                link.inverse(estimate), mean_error, link.inverse(low), link.inverse(high)
            )
        if isinstance(model, HasMarginalLikelihood):
            variances = _compute_new_group_variances(model, encoded)
            mean = replace(mean, estimate=model.compute_mean_over_groups(estimate, variances))
        return PredictedValues(mean, observation), leverage

    def explain_inestimable(self) -> str:
        """Return the reason why some valid rows have no prediction."""
        parameters = self.inference.model.parameters
        separated = "such rows all had the same outcome, which leaves no finite estimate"
        if not parameters.nonfinite_indices:
            return UNSEEN_COMBINATION
        return f"{UNSEEN_COMBINATION}, or {separated}" if parameters.aliased_indices else separated


def get_prediction_method(inference: Inference) -> PredictionMethod:
    """Return the method of prediction for the response of the model of `inference`."""
    response_type = inference.model.family.response_type
    return response_type.resolve_extension("prediction", PredictionMethod)(inference)


def _compute_new_group_variances(model: HasRandomEffects, encoded: EncodedRows) -> FloatArray:
    """Return the variance that groups which `model` has not seen add to the `encoded` rows."""
    variances, rows = np.zeros(len(encoded.problem_indices)), np.flatnonzero(encoded.is_usable)
    terms = zip(model.random_effects, encoded.random_levels, strict=True)
    for (effects, codes), columns in zip(terms, encoded.build_random_columns(rows), strict=True):
        variances[rows] += (codes[rows] < 0) * effects.compute_row_variances(columns)
    return np.maximum(variances, 0)


def _predict_block(
    inference: Inference, encoded: EncodedRows, rows: IntArray, block: FloatArray
) -> tuple[EstimateTable, FloatArray]:
    """Return the linear predictor and leverage of `block`, the design matrix of `rows`."""
    model, offsets = inference.model, encoded.offset[rows]
    if not isinstance(model, HasAbsorbedEffects):
        table = inference.estimate(LinearCombinations(block, offsets))
        if isinstance(model, HasRandomEffects):
            values, variances = model.predict_random_part(
                model.linear_map.compute_loadings(block),
                [codes[rows] for codes in encoded.random_levels],
                encoded.build_random_columns(rows),
            )
            errors = np.where(np.isnan(table.estimate), np.nan, np.sqrt(variances))
            df = None if model.test_df is None else np.nan_to_num(table.df, nan=model.test_df)
            table = table.from_std_errors(table.estimate + values, errors, df, model.options.alpha)
        return table, model.linear_map.compute_leverage(block)
    values, leverage = model.predict_at_levels(block, [codes[rows] for codes in encoded.absorbed])
    errors = np.sqrt(model.dispersion * leverage)
    errors[np.isnan(values) | bool(model.prediction_errors_unavailable_reason)] = np.nan
    alpha = model.options.alpha
    return EstimateTable.from_std_errors(values + offsets, errors, model.test_df, alpha), leverage
