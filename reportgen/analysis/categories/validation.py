"""The accuracy of a model of categories on rows that it was not fitted to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.analysis.prediction.method import UNSEEN_COMBINATION
from reportgen.analysis.validation.base import UnpredictedRows, Validation, compute_calibration
from reportgen.analysis.validation.folds import Fold, Split
from reportgen.arrays import FloatArray
from reportgen.formula.design import ColumnRoles
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import encode_rows
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.base import FittedModel
from reportgen.models.categorical.base import HasCategoryProbabilities

_MIN_PROBABILITY = 1e-15


@immutable(kw_only=True)
class CategoryValidation(Validation):
    """`observed` and `predicted` index the categories, which are the columns of `probabilities`."""

    probabilities: FloatArray

    @classmethod
    def from_folds(
        cls,
        model: FittedModel,
        split: Split,
        fits: Iterable[tuple[Fold, Inference]],
        roles: ColumnRoles,
    ) -> Self:
        """Pool the probabilities that the `fits` predict, one for each fold of `split`."""
        assert isinstance(model, HasCategoryProbabilities)
        levels, excluded_rows = model.categories.levels, UnpredictedRows()
        parts = [_evaluate_fold(fit.model, fold, levels, excluded_rows) for fold, fit in fits]
        pooled = np.vstack([np.zeros((0, len(levels) + 1)), *parts])
        return cls(
            split=split,
            observed=pooled[:, 0],
            predicted=pooled[:, 1:].argmax(axis=1).astype(float),
            excluded_rows=excluded_rows,
            probabilities=pooled[:, 1:],
        )

    @cached_property
    def _indicators(self) -> FloatArray:
        return np.asarray(self.observed[:, None] == np.arange(self.probabilities.shape[1]), float)

    @cached_property
    def metrics(self) -> Mapping[str, float]:
        """The applicable metrics, under their keys in the results JSON."""
        if not (count := len(self.observed)):
            return {"n": 0}
        likelihoods = np.sum(self._indicators * self.probabilities, axis=1)
        return {
            "n": count,
            "accuracy": float(np.mean(self.observed == self.predicted)),
            "baseline_accuracy": float(self._indicators.mean(axis=0).max()),
            "log_loss": float(-np.log(np.maximum(likelihoods, _MIN_PROBABILITY)).mean()),
            "brier": float(np.sum((self._indicators - self.probabilities) ** 2)) / count,
        }

    @property
    def null_brier_score(self) -> float:
        """The Brier score of predicting the tested rows' own shares for every row."""
        return float(self._indicators.var(axis=0).sum())

    @property
    def calibration(self) -> tuple[FloatArray, FloatArray]:
        """The mean probability and the observed share in quantile bins, pooled over categories."""
        return compute_calibration(self.probabilities.ravel(), self._indicators.ravel())

    @property
    def beats_baseline(self) -> bool | None:
        if not (len(self.observed) and np.ptp(self.observed)):
            return None
        return self.metrics["brier"] < self.null_brier_score


def _evaluate_fold(
    model: FittedModel,
    fold: Fold,
    levels: Sequence[str],
    excluded_rows: UnpredictedRows,
) -> FloatArray:
    """Return the category and the probabilities of `levels` of each test row of `fold`.

    A category that `model` was not fitted to has a probability of 0. Rows that cannot be
    predicted are added to `excluded_rows`.
    """
    assert isinstance(model, HasCategoryProbabilities)
    design_info = replace(DesignInfo.from_design(model.design), outcomes=tuple(levels))
    encoded = encode_rows(design_info, fold.test, response=True)
    probabilities = np.zeros((len(fold.test), len(levels)))
    is_identified = np.ones(len(fold.test), bool)
    columns = [levels.index(level) for level in model.categories.levels]
    for rows, block in encoded.iter_blocks():
        eta = model.predictor_coef @ block.T + encoded.offset[rows]
        probabilities[rows[:, None], columns] = model.compute_probabilities(eta).T
        is_identified[rows] = model.is_identified(block)
    is_usable = excluded_rows.select_usable(fold, encoded, [(UNSEEN_COMBINATION, ~is_identified)])
    assert encoded.y is not None
    return np.column_stack([encoded.y, probabilities])[is_usable]
