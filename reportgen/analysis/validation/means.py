"""The accuracy of predicted means and probabilities on rows that were not fitted."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.analysis.prediction.back_transformation import BackTransform, build_back_transform
from reportgen.analysis.prediction.method import get_prediction_method
from reportgen.analysis.prediction.predictions import get_row_weights
from reportgen.analysis.validation.base import UnpredictedRows, Validation, compute_calibration
from reportgen.analysis.validation.folds import Fold, Split
from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.design import ColumnRoles
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import encode_rows
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import get_limiting_coef
from reportgen.models.roc import compute_roc_curve


@immutable(kw_only=True)
class MeanValidation(Validation):
    """The predicted means of the test rows. `response_` arrays are back-transformed."""

    back_transform: BackTransform
    covered: FloatArray  # 1 if inside the prediction interval, 0 if outside, NaN if undefined
    response_observed: FloatArray
    response_predicted: FloatArray
    fold_sizes: Sequence[int]  # the number of consecutive rows that each fold contributes
    row_numbers: IntArray
    is_binary: bool
    predicts_probabilities: bool  # if true, RMSE, MAE, R² and coverage are not reported

    @classmethod
    def from_folds(
        cls,
        model: FittedModel,
        split: Split,
        fits: Iterable[tuple[Fold, Inference]],
        roles: ColumnRoles,
    ) -> Self:
        """Pool the means that the `fits` predict, one for each fold of `split`."""
        excluded_rows = UnpredictedRows()
        fold_arrays: list[FloatArray] = [np.zeros((6, 0))]
        fold_arrays += (_evaluate_fold(refit, fold, roles, excluded_rows) for fold, refit in fits)
        pooled = np.hstack(fold_arrays)
        observed, predicted, covered, response_observed, response_predicted, row_numbers = pooled
        y, trials = np.concatenate([model.design.y, observed]), model.design.trials
        is_binary = bool(((y == 0) | (y == 1)).all() and (trials is None or (trials == 1).all()))
        return cls(
            split=split,
            observed=observed,
            predicted=predicted,
            excluded_rows=excluded_rows,
            back_transform=build_back_transform(model),
            covered=covered,
            response_observed=response_observed,
            response_predicted=response_predicted,
            fold_sizes=[arrays.shape[1] for arrays in fold_arrays],
            row_numbers=row_numbers.astype(int),
            is_binary=is_binary,
            predicts_probabilities=is_binary and model.family.response_type.has_trials,
        )

    @cached_property
    def metrics(self) -> Mapping[str, float]:
        """The applicable metrics, under their keys in the results JSON."""
        y, fit = self.observed, self.predicted
        metrics: dict[str, float] = {"n": len(y)}
        if not self.predicts_probabilities:
            metrics |= compute_error_metrics(y, fit)
            if len(covered := self.covered[~np.isnan(self.covered)]):
                metrics["coverage"] = float(covered.mean())
            if self.back_transform.inverses:
                response_metrics = compute_error_metrics(
                    self.response_observed, self.response_predicted
                )
                metrics |= {f"response_{name}": value for name, value in response_metrics.items()}
            # A percentage of a date, of 0 or of a negative value has no meaning.
            actual = self.response_observed
            if len(actual) and actual.min() > 0 and not self.back_transform.origin:
                metrics["mape"] = _compute_mean(np.abs(1 - self.response_predicted / actual))
        if self.is_binary:
            auc = _compute_auc(y, fit, self.fold_sizes)
            metrics |= {"auc": auc, "brier": _compute_mean((y - fit) ** 2)}
        return metrics

    @property
    def has_response_metrics(self) -> bool:
        """Whether there are separate metrics in the response's original units."""
        return bool(np.isfinite(self.metrics.get("response_rmse", np.nan)))

    @property
    def null_brier_score(self) -> float:
        """Brier score of the null model, which predicts the test set's event rate for every row."""
        return float(self.observed.var())

    def get_error_metric(self, name: str) -> float:
        """Return the error metric `name`, in the response's original units if it has those."""
        return self.metrics[f"response_{name}" if self.has_response_metrics else name]

    @property
    def beats_baseline(self) -> bool | None:
        if not len(self.observed):
            return None
        if self.predicts_probabilities:
            return self.metrics["brier"] < self.null_brier_score if np.ptp(self.observed) else None
        r_squared = self.get_error_metric("r_squared")
        return None if np.isnan(r_squared) else r_squared > 0

    @property
    def row_errors(self) -> tuple[IntArray, FloatArray] | None:
        if self.predicts_probabilities:
            return None
        if self.has_response_metrics:
            return self.row_numbers, self.response_observed - self.response_predicted
        return self.row_numbers, self.observed - self.predicted

    @property
    def calibration(self) -> tuple[FloatArray, FloatArray]:
        """The mean predicted probability and the event rate, in up to ten quantile bins."""
        return compute_calibration(self.predicted, self.observed)


def _evaluate_fold(
    inference: Inference, fold: Fold, roles: ColumnRoles, excluded_rows: UnpredictedRows
) -> FloatArray:
    """Return the six arrays of a `MeanValidation` for `fold`, stacked as rows.

    Rows that cannot be evaluated are added to `excluded_rows`, by reason.
    """
    model, method = inference.model, get_prediction_method(inference)
    encoded = encode_rows(DesignInfo.from_design(model.design), fold.test, response=True)
    predicted, _ = method.predict(encoded, get_row_weights(fold.test, roles.weights))
    y, fit, observation = encoded.y, predicted.mean.estimate, predicted.observation
    assert y is not None
    if model.parameters.nonfinite_indices and not model.parameters.aliased_indices:
        # Use the limiting predictions of separated rows: excluding them would hide large errors.
        for rows, block in encoded.iter_blocks():
            limit = model.scale.link.inverse(
                block @ get_limiting_coef(model) + encoded.offset[rows]
            )
            fit[rows] = np.where(np.isnan(fit[rows]), limit, fit[rows])
    trials = get_row_weights(fold.test, roles.trials)
    invalid_reason = f"{model.design.formula.response.name} has a value that it cannot take"
    masks = [
        (method.explain_inestimable(), np.isnan(fit)),
        (f"{roles.trials} is missing or not above 0", np.isnan(trials)),
        (invalid_reason, model.family.response_type.flag_invalid(y, trials)),
    ]
    is_usable = excluded_rows.select_usable(fold, encoded, masks)
    covered = np.full(len(y), np.nan)
    if observation:
        covered = np.where(
            np.isnan(observation.low), np.nan, (observation.low <= y) & (y <= observation.high)
        )
    back_transform, fit = build_back_transform(model), fit * trials
    arrays = [y, fit, covered, back_transform(y), back_transform(fit), fold.test.row_numbers]
    return np.array(arrays)[:, is_usable]


def compute_error_metrics(observed: FloatArray, predicted: FloatArray) -> dict[str, float]:
    """Return the RMSE, median and mean absolute errors and R² of `predicted` against `observed`."""
    mse = _compute_mean((observed - predicted) ** 2)
    variance = _compute_mean((observed - _compute_mean(observed)) ** 2)
    return {
        "rmse": mse**0.5,
        "median_absolute_error": _compute_median(np.abs(observed - predicted)),
        "mae": _compute_mean(np.abs(observed - predicted)),
        "r_squared": 1 - mse / variance if variance > 0 and np.ptp(observed) else np.nan,
    }


def _compute_mean(values: FloatArray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _compute_median(values: FloatArray) -> float:
    return float(np.median(values)) if len(values) else np.nan


def _compute_auc(events: FloatArray, probabilities: FloatArray, fold_sizes: Sequence[int]) -> float:
    """Return the AUC over the pairs of an event and a non-event in one fold; NaN without any.

    Pairs across folds would bias it downwards: a fold with more events trains on fewer of them.
    """
    concordant_count = pair_count = 0.0
    for y, scores in np.split(np.array([events, probabilities]), np.cumsum(fold_sizes), axis=1):
        if fold_pair_count := float(y.sum() * (1 - y).sum()):
            concordant_count += fold_pair_count * compute_roc_curve(scores, y).area
            pair_count += fold_pair_count
    return concordant_count / pair_count if pair_count else np.nan
