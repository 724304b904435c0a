"""Predictions at generated predictor values, for searches over the fitted response."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.prediction.back_transformation import BackTransform, build_back_transform
from reportgen.analysis.prediction.method import get_prediction_method
from reportgen.analysis.prediction.predictions import add_blank_groups, get_row_weights
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import FloatArray
from reportgen.data.dataset import Column, Dataset
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import encode_rows
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.inference.base import Inference


@immutable
class ResponseFunction:
    """The fitted response of `inference`'s model, as a function of generated columns."""

    inference: Inference
    inputs: Inputs

    @cached_property
    def back_transform(self) -> BackTransform:
        return build_back_transform(self.inference.model)

    @cached_property
    def _design_info(self) -> DesignInfo:
        return DesignInfo.from_design(self.inference.model.design)

    def build_dataset(self, columns: Mapping[str, Column]) -> Dataset:
        """Return `columns` as rows to predict, with a blank for each random grouping."""
        row_numbers = np.arange(1, len(next(iter(columns.values())).missing) + 1)
        return add_blank_groups(self.inference.model, Dataset("", "", columns, row_numbers))

    def compute_weights(self, rows: Dataset) -> FloatArray | float:
        """Return the weights of `rows`, after evaluating any weight expression on them."""
        sample = Sample(self.inputs.reader.weight_expressions.add_columns(rows))
        return get_row_weights(sample, self.inputs.resolved.roles.weights)

    def predict_dataset(
        self, rows: Dataset, weights: FloatArray | float = 1.0
    ) -> tuple[PredictedValues, FloatArray]:
        """Return the formula-scale predictions and leverages of `rows`, which have `weights`."""
        return get_prediction_method(self.inference).predict(
            encode_rows(self._design_info, Sample(rows)), weights
        )
