"""The accuracy of a Cox model on rows that it was not fitted to."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.analysis.prediction.method import UNSEEN_COMBINATION
from reportgen.analysis.survival.prediction import predict_hazards
from reportgen.analysis.validation.base import UnpredictedRows, Validation, compute_quantile_bins
from reportgen.analysis.validation.folds import Fold, Split
from reportgen.arrays import FloatArray, combine_codes
from reportgen.formula.design import ColumnRoles
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.follow_up import FollowUp
from reportgen.formula.new_data import encode_rows
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.base import FittedModel
from reportgen.models.cox.concordance import count_concordant_pairs
from reportgen.models.cox.estimation import (
    evaluate_at_origin,
    maximize_likelihood,
    split_directions,
)
from reportgen.models.cox.partial_likelihood import PartialLikelihood
from reportgen.models.cox.risk_sets import RiskSets

_EVENTS_PER_BIN = 20


@immutable(kw_only=True)
class SurvivalValidation(Validation):
    """`observed` marks the events, and `predicted` has each row's cumulative hazard.

    The strata of `follow_up` are crossed with the folds, so only rows of one fit are compared.
    """

    follow_up: FollowUp
    eta: FloatArray

    @classmethod
    def from_folds(
        cls,
        model: FittedModel,
        split: Split,
        fits: Iterable[tuple[Fold, Inference]],
        roles: ColumnRoles,
    ) -> Self:
        """Pool the hazards that the `fits` predict, one for each fold of `split`."""
        excluded_rows = UnpredictedRows()
        parts = [_evaluate_fold(inference, fold, excluded_rows) for fold, inference in fits]
        events, hazards, eta, start, stop, strata = np.hstack([np.zeros((6, 0)), *parts])
        codes = strata.astype(np.intp)
        if len(codes):
            fold_sizes = [part.shape[1] for part in parts]
            codes = combine_codes(codes, np.repeat(np.arange(len(parts)), fold_sizes))
        has_start = model.design.follow_up.start is not None
        return cls(
            split=split,
            observed=events,
            predicted=hazards,
            excluded_rows=excluded_rows,
            follow_up=FollowUp(start if has_start else None, stop, codes),
            eta=eta,
        )

    @cached_property
    def metrics(self) -> Mapping[str, float]:
        """The applicable metrics, under their keys in the results JSON."""
        events, weights = self.observed, np.ones(len(self.observed))
        metrics = {"n": len(events), "events": int(events.sum())}
        concordance = slope = np.nan
        if events.any():
            risk_sets = RiskSets.from_follow_up(self.follow_up, events)
            concordant, total = count_concordant_pairs(risk_sets, self.eta, weights)
            concordance = concordant / (total or np.nan)
            u = (self.eta - self.eta.mean())[None]
            slope = _fit_slope(PartialLikelihood(risk_sets, u, events, weights))
        return {
            **metrics,
            "expected_events": float(self.predicted.sum()),
            "concordance": concordance,
            "calibration_slope": slope,
        }

    @property
    def beats_baseline(self) -> bool | None:
        concordance = self.metrics["concordance"]
        return None if np.isnan(concordance) else concordance > 0.5

    @property
    def calibration(self) -> tuple[FloatArray, FloatArray]:
        """The expected and the observed events, in up to ten quantile bins of `eta`."""
        bins = compute_quantile_bins(self.eta, self.observed.sum() // _EVENTS_PER_BIN)
        expected, observed = (
            np.bincount(bins, values) for values in (self.predicted, self.observed)
        )
        return expected.astype(float), observed.astype(float)


def _fit_slope(likelihood: PartialLikelihood) -> float:
    """Return the coefficient of the one column of `likelihood`; NaN if it has no finite one."""
    result = maximize_likelihood(evaluate_at_origin(likelihood), np.eye(1))
    is_finite = result.has_converged and not split_directions(result.point)[1].size
    return float(result.point.effects[0]) if is_finite else np.nan


def _evaluate_fold(inference: Inference, fold: Fold, excluded_rows: UnpredictedRows) -> FloatArray:
    """Return six arrays for the test rows of `fold`. Add the others to `excluded_rows`."""
    design = inference.model.design
    encoded = encode_rows(DesignInfo.from_design(design), fold.test, response=True)
    hazards, events = predict_hazards(inference, encoded), encoded.y
    assert events is not None
    follow_up = hazards.follow_up
    has_valid_time = follow_up.stop >= 0 if follow_up.start is None else follow_up.durations > 0
    is_valid = has_valid_time & ((events == 0) | (events == 1))
    masks = [
        (f"{design.formula.response.name} has a value that it cannot take", ~is_valid),
        (UNSEEN_COMBINATION, ~np.isfinite(hazards.values)),
    ]
    is_usable = excluded_rows.select_usable(fold, encoded, masks)
    start = np.zeros(len(events)) if follow_up.start is None else follow_up.start
    arrays = [events, hazards.values, hazards.eta, start, follow_up.stop, follow_up.strata]
    return np.array(arrays, float)[:, is_usable]
