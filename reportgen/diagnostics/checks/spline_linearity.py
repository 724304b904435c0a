"""The check that the linear predictor is linear in each number, by a score test of a spline."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import UNTESTED, Check, Status
from reportgen.diagnostics.splines import build_spline_columns
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.score_tests import compute_score_statistic, sum_by_cluster
from reportgen.models.added_columns import AugmentedScores, HasAugmentedScores
from reportgen.models.base import FittedModel

MIN_CURVE_SD = 0.1  # of the missed part of the linear predictor
_MAX_ROWS, _MAX_CELLS = 100_000, 40_000_000
_KNOT_QUANTILES = (0.1, 0.5, 0.9)


@immutable
class SplineLinearity:
    """The clearest curve among `tested_count` terms. Its p-value has Bonferroni's adjustment."""

    check: Check
    term: int | None
    tested_count: int
    df: int

    name: ClassVar[str] = "log_linearity"
    summary_module: ClassVar[str] = "score_checks"
    recommender: ClassVar[str] = "reportgen.analysis.model_checking.score_remedies:recommend_spline"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` is linear in a number."""
        model = diagnostics.model
        if not isinstance(model, HasAugmentedScores):
            return None
        row_limit = min(_MAX_ROWS, _MAX_CELLS // max(len(model.coef), 1))
        row_mask = np.random.default_rng(0).random(model.n) < row_limit / model.n
        if not (curves := _build_curves(model, np.flatnonzero(row_mask))):
            return None
        scores = model.compute_augmented_scores(np.array([*curves.values()]), row_mask)
        clusterings = [codes[row_mask] for codes in diagnostics.inference.clustering.codes]
        is_robust = bool(clusterings) or model.design.weights is not None
        results = zip(curves, _test_added_columns(scores, clusterings, is_robust), strict=True)
        tested = [(check, term, df) for term, (check, df) in results if df]
        if not tested:
            return cls(UNTESTED, None, 0, 0)
        best, term, df = min(tested, key=lambda result: (result[0].p_value, -result[0].statistic))
        check = Check(best.statistic, min(1.0, len(tested) * best.p_value), best.effect_size)
        return cls(check, term, len(tested), df)

    @property
    def status(self) -> Status:
        return self.check.get_status(is_large=self.check.effect_size >= MIN_CURVE_SD)

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {self.name: self.check.serialize()}


CHECK = SplineLinearity


def _build_curves(model: FittedModel, row_indices: IntArray) -> dict[int, FloatArray]:
    """Return a standardised spline at `row_indices` for each number with one term of its own."""
    design, curves = model.design, {}
    terms = design.formula.terms
    dataset_rows = np.arange(len(design.sample.dataset))[design.sample.locate()][row_indices]
    for i in model.parameters.non_aliased_terms:
        variable, *others = terms[i].variables
        main_effects = [term for term in terms if term.columns == terms[i].columns]
        if others or len(main_effects) > 1 or variable.key in design.factors:
            continue
        x = np.asarray(design.values[variable.key][dataset_rows], float)
        if x.ndim > 1 or model.parameters.has_nonfinite_estimate([i]):
            continue
        knots = np.unique(np.quantile(x, _KNOT_QUANTILES, method="nearest"))
        for column in build_spline_columns(x, knots):
            curves[i] = (column - column.mean()) / column.std()
    return curves


def _test_added_columns(
    scores: AugmentedScores, clusterings: list[IntArray], is_robust: bool
) -> list[tuple[Check, int]]:
    """Return the score test of each column added in `scores`, and its df.

    The effect size is the SD of the column's one-step fit. If `is_robust`, the variance is that of
    the rows' scores, summed by `clusterings`.
    """
    added, directions = scores.added_indices.ravel(), np.eye(len(scores.score))
    fitted = np.setdiff1d(np.arange(len(directions)), added)
    products = scores.information[fitted]
    slopes = np.linalg.lstsq(products[:, fitted], products[:, added])[0]
    efficient = directions[added] - slopes.T @ directions[fitted]
    score = efficient @ scores.score
    information = variance = efficient @ scores.information @ efficient.T
    if is_robust:
        totals = sum_by_cluster(scores.project_row_scores(efficient), clusterings)
        variance = totals @ totals.T
    results, scale = [], scores.unit_information
    for indices in np.arange(len(added)).reshape(scores.added_indices.shape):
        classical, statistic = (
            compute_score_statistic(score[indices], matrix[np.ix_(indices, indices)], scale)
            for matrix in (information, variance)
        )
        p_value = JointTest(statistic.df, None, statistic.value).p_value
        check = Check(statistic.value, p_value, float(np.sqrt(classical.value / scale)))
        results.append((check, statistic.df))
    return results
