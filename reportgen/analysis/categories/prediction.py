"""The predicted probability of each category for new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.analysis.categories.estimands import RowProbabilities, estimate_probabilities
from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.prediction.back_transformation import BackTransform
from reportgen.analysis.prediction.method import PredictionMethod
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.formula.new_data import EncodedRows
from reportgen.immutable import immutable
from reportgen.models.categorical.base import HasCategoryProbabilities


@immutable
class PredictedCategories(PredictedValues):
    """The `probabilities` of new rows, whose arrays have a column for each of `levels`.

    `mean` is the probability of each row's most probable category.
    """

    levels: Sequence[str]
    probabilities: Interval
    most_probable: IntArray  # an index in `levels`, or -1 for a row with no prediction

    @property
    def most_probable_levels(self) -> NDArray[Any]:
        return np.array([*self.levels, None], object)[self.most_probable]

    def build_result_columns(self) -> dict[str, NDArray[Any] | None]:
        """Return the most probable category, and each one's probability with its limits."""
        interval = self.probabilities
        arrays = {
            "probability": interval.estimate,
            "ci_low": interval.low,
            "ci_high": interval.high,
        }
        columns = {
            f"{key}_{level}": values[:, index]
            for index, level in enumerate(self.levels)
            for key, values in arrays.items()
        }
        return {"fit": self.most_probable_levels, **columns}

    def build_score_columns(self, back_transform: BackTransform) -> dict[str, NDArray[Any]]:
        """Return the most probable category and each one's probability, which need no transform."""
        pairs = zip(self.levels, self.probabilities.estimate.T, strict=True)
        columns = {f"probability_{level}": values for level, values in pairs}
        return {"prediction": self.most_probable_levels, **columns}


class CategoryPrediction(PredictionMethod):
    """Predicts the probability of each category."""

    def predict(
        self, encoded: EncodedRows, weights: FloatArray | float
    ) -> tuple[PredictedValues, FloatArray]:
        """Return the probabilities of the `encoded` rows, and no leverage. `weights` are unused."""
        inference = self.inference
        model = inference.model
        assert isinstance(model, HasCategoryProbabilities)
        levels, usable = model.categories.levels, np.flatnonzero(encoded.is_usable)
        arrays = np.full((4, len(encoded.is_usable), len(levels)), np.nan)
        for block in iter_row_blocks(len(usable), len(levels) * len(model.parameter_estimates)):
            rows = usable[block]
            estimand = RowProbabilities(encoded.build_matrix(rows), encoded.offset[rows])
            table = estimate_probabilities(inference, estimand)
            columns = table.estimate, table.std_error, table.ci_low, table.ci_high
            arrays[:, rows] = np.reshape(columns, (4, len(rows), -1))
        has_prediction = ~np.isnan(arrays[0]).any(axis=1)
        arrays[:, ~has_prediction] = np.nan
        most_probable = np.where(has_prediction, arrays[0].argmax(axis=1), -1)
        mean = Interval(*arrays[:, np.arange(len(most_probable)), most_probable])
        predicted = PredictedCategories(mean, None, levels, Interval(*arrays), most_probable)
        return predicted, np.full(len(most_probable), np.nan)
