"""Predicted values, and their columns in the results JSON and the user's table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.prediction.back_transformation import BackTransform
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable

_MAX_DAYS = 3e6


@immutable
class PredictedValues:
    """Predictions on the scale of the formula's left side, after the inverse link.

    A row with no prediction is NaN.
    """

    mean: Interval
    observation: Interval | None  # the prediction interval for one new observation

    def transform(self, back_transform: BackTransform) -> "PredictedValues":
        """Return the values in the units that `back_transform` leads to."""
        observation = self.observation and back_transform.transform_interval(self.observation)
        return PredictedValues(back_transform.transform_interval(self.mean), observation)

    def build_result_columns(self) -> dict[str, NDArray[Any] | None]:
        """Return the columns of the results JSON, by key."""
        mean, observation = self.mean, self.observation
        return {
            "fit": mean.estimate,
            "std_error": mean.std_error,
            "ci_low": mean.low,
            "ci_high": mean.high,
            "pi_low": observation.low if observation else None,
            "pi_high": observation.high if observation else None,
        }

    def build_score_columns(self, back_transform: BackTransform) -> dict[str, NDArray[Any]]:
        """Return the columns for the user's table, after `back_transform`, with NaN for ±∞."""
        transformed, origin = self.transform(back_transform), back_transform.origin
        mean, observation = transformed.mean, transformed.observation
        missing = np.full(len(mean.estimate), np.nan)

        def to_output_values(values: FloatArray) -> NDArray[Any]:
            if origin is None:
                return np.where(np.isfinite(values), values, np.nan)
            days = np.where(np.abs(values) < _MAX_DAYS, values, np.nan)
            return np.asarray(np.datetime64(origin, "s") + np.round(days * 86_400).astype("m8[s]"))

        columns = {
            "prediction": mean.estimate,
            "ci_low": mean.low,
            "ci_high": mean.high,
            "pi_low": observation.low if observation else missing,
            "pi_high": observation.high if observation else missing,
        }
        return {name: to_output_values(values) for name, values in columns.items()}
