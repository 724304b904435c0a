"""Brant's test that each predictor has the same odds ratio at every threshold."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray, IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import UNTESTED, Check, Status
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.categorical.base import CumulativeSplits, HasThresholds

MIN_PROBABILITY_DIFFERENCE = 0.05
_MAX_AVERAGED_ROWS = 5_000
_MAX_CELLS_PER_TERM = 100
_QUANTILES = (0.16, 0.5, 0.84)  # those of a normal mean and one SD either side


@immutable
class ProportionalOdds:
    """Brant's χ² on `df`. `has_merged_categories` means that it omits some thresholds.

    The effect size of a significant test is the largest difference between a standardised
    probability and that of the multinomial model. It is NaN if that model cannot be fitted.
    """

    check: Check = UNTESTED
    df: int = 0
    has_merged_categories: bool = False
    name: ClassVar[str] = "proportional_odds"
    summary_module: ClassVar[str] = "category_checks"
    recommender: ClassVar[str] = (
        "reportgen.analysis.categories.recommendations:recommend_unordered_family"
    )

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Test the model of `diagnostics`, if it has slopes and two or more thresholds."""
        model, inference = diagnostics.model, diagnostics.inference
        if not isinstance(model, HasThresholds):
            return None
        if len(model.threshold_names) < 2 or not model.parameters.df_model:
            return None
        clusters = min(inference.clustering.codes, key=np.max, default=None)
        try:
            splits = model.fit_cumulative_splits(bool(inference.traits.covariance_name), clusters)
        except ReportError:
            return cls()
        if splits is None:
            return cls()
        check = _test_differences(splits, inference.clustering.count)
        if check.is_significant:
            check = Check(check.statistic, check.p_value, _compare_with_unordered_model(model))
        is_merged = len(splits.thresholds) < len(model.threshold_names)
        return cls(check, len(splits.differences), is_merged)

    @property
    def status(self) -> Status:
        return self.check.get_status(not self.check.effect_size < MIN_PROBABILITY_DIFFERENCE)

    def serialize(self) -> dict[str, Any]:
        """Return the test, and the largest difference in a probability."""
        entry = {"df": self.df, "max_probability_difference": self.check.effect_size}
        return {self.name: self.check.serialize() | entry}


CHECK = ProportionalOdds


def _test_differences(splits: CumulativeSplits, cluster_count: int) -> Check:
    """Return the Wald test of `splits`, by Hotelling's F if `cluster_count` is not 0."""
    df = len(splits.differences)
    eigenvalues, vectors = np.linalg.eigh(splits.covariance)
    if eigenvalues[0] <= 1e-12 * eigenvalues[-1] or 0 < cluster_count <= df:
        return UNTESTED
    statistic = float(np.sum((splits.differences @ vectors) ** 2 / eigenvalues))
    if not cluster_count:
        return Check(statistic, float(special.chdtrc(df, statistic)))
    f_value = statistic * (cluster_count - df) / (df * (cluster_count - 1))
    return Check(statistic, float(special.fdtrc(df, cluster_count - df, f_value)))


def _compare_with_unordered_model(model: HasThresholds) -> float:
    """Return the largest difference between standardised probabilities of the two models."""
    try:
        unordered = model.fit_unordered_model()
    except ReportError:
        return np.nan
    design = model.design
    if model.n > _MAX_AVERAGED_ROWS:
        rng = np.random.default_rng(0)
        design = design.take_rows(np.sort(rng.choice(model.n, _MAX_AVERAGED_ROWS, replace=False)))
    weights, largest = design.prior_weights / design.prior_weights.sum(), 0.0
    for rows in _iter_counterfactual_matrices(design):
        with_constant = np.column_stack([np.ones(len(rows)), rows])
        differences = model.compute_probabilities(model.predictor_coef @ rows.T)
        differences -= unordered.compute_probabilities(unordered.predictor_coef @ with_constant.T)
        largest = max(largest, float(np.abs(differences @ weights).max()))
    return largest


def _iter_counterfactual_matrices(design: Design) -> Iterator[FloatArray]:
    """Yield the matrix of `design` with each term's columns set to each of their typical values."""
    observed = {key: values[design.sample.locate()] for key, values in design.values.items()}
    for names in dict.fromkeys(term.columns for term in design.formula.terms):
        variables = [v for v in design.formula.variables if v.expression.columns[0] in names]
        cells = product(*(_find_typical_rows(design, name) for name in names))
        for cell in islice(cells, _MAX_CELLS_PER_TERM):
            values = dict(observed)
            for variable in variables:
                row = cell[names.index(variable.expression.columns[0])]
                values[variable.key] = observed[variable.key][np.full(len(design), row)]
            yield design.encode_values(values, slice(0, len(design)))


def _find_typical_rows(design: Design, name: str) -> IntArray:
    """Return the index of a row with each level of column `name`, or with each of 3 quantiles."""
    values = design.sample.get_equality_keys(name)
    distinct, indices = np.unique(values, return_index=True)
    if design.is_factor_column(name) or len(distinct) <= len(_QUANTILES):
        return indices
    return indices[np.searchsorted(distinct, np.quantile(values, _QUANTILES, method="nearest"))]
