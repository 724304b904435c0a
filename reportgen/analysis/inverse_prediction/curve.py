"""The fitted response and its band as functions of one predictor, with the others held fixed."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.prediction.response_function import ResponseFunction
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import FloatArray
from reportgen.data.dataset import Dataset, NumericColumn
from reportgen.immutable import immutable


@immutable
class ResponseCurve(ResponseFunction):
    """Predictions along `predictor`, with the other columns as in the one row of `conditions`."""

    predictor: Predictor
    conditions: Dataset | None
    has_prediction_band: bool

    def build_rows(self, x: FloatArray) -> Dataset:
        """Return a row for each of `x`, which are values of the predictor."""
        fixed = self.conditions.take(np.zeros(len(x), np.intp)).columns if self.conditions else {}
        return self.build_dataset({**fixed, self.predictor.name: self.predictor.build_column(x)})

    def predict(self, x: FloatArray) -> Interval:
        """Return the fit and the band at each of `x`, in the response's own units."""
        return self.back_transform.transform_interval(self.predict_on_formula_scale(x))

    def predict_on_formula_scale(self, x: FloatArray) -> Interval:
        """Return the fit and the band at each of `x`, on the scale of the formula's left side."""
        rows = self.build_rows(x)
        with np.errstate(all="ignore"):  # a candidate may be far outside the data
            predicted, _ = self.predict_dataset(rows)
            if self.has_prediction_band and self.inputs.resolved.roles.weights:
                weights = self.compute_weights(self._add_fitted_response(rows, predicted))
                predicted, _ = self.predict_dataset(rows, weights)
        return (self.has_prediction_band and predicted.observation) or predicted.mean

    def _add_fitted_response(self, rows: Dataset, predicted: PredictedValues) -> Dataset:
        """Return `rows` with `predicted` as the response, which a weight expression may use."""
        if response := self.back_transform.response.expression.column:
            fitted = NumericColumn(self.back_transform(predicted.mean.estimate))
            return replace(rows, columns={**rows.columns, response: fitted})
        return rows
