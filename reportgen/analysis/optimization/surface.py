"""One fitted response as a function of the settings."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.optimization.desirability import Goal
from reportgen.analysis.prediction.extrapolation import compute_max_leverage
from reportgen.analysis.prediction.response_function import ResponseFunction
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import BoolArray, FloatArray, iter_row_blocks
from reportgen.data.dataset import Column
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasInfluence


@immutable
class SurfaceValues:
    """Predictions in the response's units, and each one's leverage over the largest fitted one."""

    predicted: PredictedValues
    leverage_ratios: FloatArray

    @property
    def supported_mask(self) -> BoolArray:
        return (self.leverage_ratios <= 1 + 1e-9) & np.isfinite(self.predicted.mean.estimate)


@immutable
class ResponseSurface(ResponseFunction):
    """The model of `effects`, with the `goal` for the response that is called `name`."""

    name: str
    effects: Effects
    goal: Goal

    @cached_property
    def _max_leverage(self) -> float:
        model = self.effects.model
        if isinstance(model, HasInfluence) and (leverage := compute_max_leverage(model)):
            return leverage
        blocks = map(model.design.build_matrix, iter_row_blocks(model.n, model.design.width))
        return max(float(np.nanmax(model.linear_map.compute_leverage(block))) for block in blocks)

    def evaluate(self, columns: Mapping[str, Column]) -> SurfaceValues:
        """Predict the rows of `columns`. Under weights, only an expression gives an interval."""
        rows = self.build_dataset(columns)
        predicted, leverage = self.predict_dataset(rows, self.compute_weights(rows))
        transform = self.back_transform.transform_interval
        observation = predicted.observation and transform(predicted.observation)
        in_response_units = PredictedValues(transform(predicted.mean), observation)
        return SurfaceValues(in_response_units, leverage / self._max_leverage)
