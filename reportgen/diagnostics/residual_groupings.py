"""Tests of residual correlation within groups of rows, for any model that has residuals.

A candidate grouping is an unused column whose values repeat, or the crossing of two of the model's
factors, such as the whole plots of a split-plot design.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations

import numpy as np

from reportgen.arrays import FloatArray, IntArray, combine_codes, compress_codes, is_nested
from reportgen.data.groupings import MIN_GROUPS
from reportgen.diagnostics.checks.base import CHECK_ALPHA, Check, Status, downgrade_if_handled
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.inference.sandwich_estimator import SandwichEstimator
from reportgen.inference.wald import WaldInference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasInfluence, HasResiduals, HasScores
from reportgen.models.options import CovarianceType

MIN_INTRACLASS_CORRELATION = 0.1
MIN_STD_ERROR_RATIO = 1.25


@immutable
class GroupingCheck:
    """The test of residual correlation among the rows that are equal in all of `columns`."""

    columns: tuple[str, ...]  # one unused column, or two factors, that with more levels first
    check: Check  # a one-way F with a Bonferroni p-value; effect size: the intraclass correlation
    is_handled: bool  # each group is nested in one cluster
    other_clusters: tuple[str, ...]  # the cluster columns that are not nested in the groups
    # The largest factor by which clustering widens a predictor's standard error. It is computed
    # only where it decides the status, and is otherwise NaN.
    std_error_ratio: float = np.nan

    @property
    def is_crossing(self) -> bool:
        return len(self.columns) > 1

    @property
    def status(self) -> Status:
        is_large = (
            self.check.effect_size > MIN_INTRACLASS_CORRELATION
            or self.std_error_ratio >= MIN_STD_ERROR_RATIO
        )
        return downgrade_if_handled(self.check.get_status(is_large), self.is_handled)


def find_worst_grouping(inference: Inference, residuals: FloatArray) -> GroupingCheck | None:
    """Return the worst grouping that is significant and large, in any series of `residuals`.

    One that `inference` does not allow for comes first, and then a column before a crossing.
    """
    tester = _GroupingTester(inference.model, inference, residuals)
    return max(
        (g for g in tester.iter_checks() if g.status != "slight"),
        key=lambda g: (not g.is_handled, not g.is_crossing, round(g.check.effect_size, 3)),
        default=None,
    )


@immutable
class _CandidateGrouping:
    columns: tuple[str, ...]
    codes: IntArray  # each fitted row's group, or -1 for none
    rows: IntArray | slice  # the fitted rows to test
    level_values: FloatArray | None = None  # each group's number, for a numeric column
    factor_codes: tuple[IntArray, IntArray] | None = None  # for a crossing


@immutable
class _GroupingTester:
    model: FittedModel
    inference: Inference
    residuals: FloatArray  # a row for each series

    @cached_property
    def clusters(self) -> dict[str, IntArray]:
        names = self.model.options.cov_type.clusters
        return dict(zip(names, self.inference.clustering.codes, strict=True))

    def iter_checks(self) -> Iterator[GroupingCheck]:
        """Yield the check of each candidate that is significant after Bonferroni's adjustment."""
        design = self.model.design
        factors = _collect_factor_codes(design)
        pairs = _list_uncrossed_pairs(design, factors)
        test_count = (len(design.sample.dataset.groupings) + len(pairs)) * len(self.residuals)
        for candidate in chain(_iter_columns(design), _iter_crossings(design, factors, pairs)):
            results = (self._test_candidate(candidate, series) for series in self.residuals)
            result = max(results, key=lambda result: result.check.statistic)
            if (p_value := result.check.p_value * test_count) < CHECK_ALPHA:
                result = replace(result, check=replace(result.check, p_value=p_value))
                if result.status == "slight":
                    ratio = self._compute_std_error_ratio(candidate.codes, result)
                    result = replace(result, std_error_ratio=ratio)
                yield result

    def _test_candidate(self, candidate: _CandidateGrouping, series: FloatArray) -> GroupingCheck:
        rows = candidate.rows
        e, codes = series[rows], candidate.codes[rows]
        clusters = {name: cluster_codes[rows] for name, cluster_codes in self.clusters.items()}
        is_handled = any(is_nested(codes, cluster_codes) for cluster_codes in clusters.values())
        other_clusters = tuple(name for name in clusters if not is_nested(clusters[name], codes))
        if is_adjusted := bool(clusters) and not is_handled:
            closest = min(clusters, key=other_clusters.__contains__)
            e, codes = _adjust_for_clusters(
                e, codes, clusters[closest], closest not in other_clusters
            )
        if candidate.level_values is not None:  # a trend is a missing predictor, not a grouping
            e = _remove_trend(e, candidate.level_values[codes])
            if _is_smooth_curve(e, codes, candidate.level_values):  # and so is a curve
                return GroupingCheck(candidate.columns, Check(), is_handled, other_clusters)
        if candidate.factor_codes and not is_adjusted:
            check = self._test_crossing(e, codes, rows, *candidate.factor_codes)
        else:
            check = _test_one_way_anova(e - e.mean(), codes)
        return GroupingCheck(candidate.columns, check, is_handled, other_clusters)

    def _test_crossing(
        self, e: FloatArray, cells: IntArray, rows: IntArray | slice, a: IntArray, b: IntArray
    ) -> Check:
        """Test the residuals `e` of `rows` by the `cells` of the fitted factors `a` and `b`.

        Their main effects use up degrees of freedom between the cells, and the other coefficients
        are counted within them. In a balanced design this is the F test of the interaction.
        """
        model = self.model
        weights = model.design.weights if isinstance(model, HasResiduals) else None
        if isinstance(model, HasInfluence):
            weights = model.working_weights
        row_by_cell = np.empty(cells.max() + 1, np.intp)
        row_by_cell[cells] = np.arange(len(cells))
        between_rank = _compute_additive_rank(a[rows][row_by_cell], b[rows][row_by_cell])
        other_rank = max(model.n - model.df_residual - between_rank, 0)
        weights = None if weights is None else weights[rows]
        return _test_one_way_anova(e, cells, weights, between_rank, other_rank)

    def _compute_std_error_ratio(self, codes: IntArray, grouping: GroupingCheck) -> float:
        """Return the largest ratio of a predictor's error, clustered on `codes`, to its own.

        If the standard errors already allow for `grouping`, the ratio is to the classical error.
        It is NaN for a model without scores.
        """
        model = self.model
        if not isinstance(model, HasScores):
            return np.nan
        # A row that has no group is its own cluster.
        codes = compress_codes(np.where(codes < 0, codes.max() + 1 + np.arange(model.n), codes))
        other_clusters = () if grouping.is_handled else grouping.other_clusters[:1]
        estimator = SandwichEstimator(
            CovarianceType("cluster"),
            model.test_df is not None,
            [codes, *(self.clusters[name] for name in other_clusters)],
            model.design.absorbed,
        )
        covariance = estimator.compute_covariance(
            model.compute_scores(allow_sparse=True), 0.0, model.n - model.df_residual
        )
        reference = WaldInference(model) if grouping.is_handled else self.inference
        clustered_errors = covariance.compute_std_errors(model.linear_map.coefficient_loadings)
        ratios = clustered_errors / reference.coefficients.std_error
        predictors = model.parameters.get_indices(range(len(model.design.formula.terms)))
        return float(np.fmax.reduce(ratios[predictors], initial=np.nan))


def _iter_columns(design: Design) -> Iterator[_CandidateGrouping]:
    """Yield the unused columns in which at least `MIN_GROUPS` values repeat."""
    sample = design.sample
    columns = sample.dataset.groupings
    # Among equivalent groupings, such as a worker's name and height, prefer a non-numeric one.
    for name in sorted(columns, key=lambda name: columns[name].level_values is not None):
        column = columns[name].take(sample.locate())
        rows = np.flatnonzero(sample.first_occurrence_mask & (column.codes >= 0))
        is_repeated = np.bincount(column.codes[rows]) > 1
        if np.count_nonzero(is_repeated) < MIN_GROUPS:
            continue
        # Drop singletons: in a continuous column they are the tails, which would look like groups.
        rows = rows[is_repeated[column.codes[rows]]]
        values = column.level_values
        if values is None or not _is_recoded_response(design.y[rows], column.codes[rows], values):
            yield _CandidateGrouping((name,), column.codes, rows, values)


def _is_recoded_response(y: FloatArray, codes: IntArray, level_values: FloatArray) -> bool:
    """Return whether `y` is a monotonic function of the numbers `level_values[codes]`.

    The column is then the response in another form, as birth weight is for low birth weight.
    """
    y_by_level = np.full(len(level_values), np.nan)
    y_by_level[codes] = y
    if (y_by_level[codes] != y).any():
        return False
    ordered = y_by_level[np.argsort(level_values)]
    steps = np.diff(ordered[~np.isnan(ordered)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _collect_factor_codes(design: Design) -> dict[str, IntArray]:
    """Return the codes of each column whose levels have effects in `design`, most levels first."""
    formula = design.formula
    factors = {
        name: design.get_level_codes(variable.key)
        for term in formula.terms
        if term.keys <= design.factors.keys()
        for variable in term.variables
        if (name := variable.expression.column)
    }
    for term, codes in zip(formula.absorbed, design.absorbed, strict=True):
        if len(term.columns) == 1:
            factors[term.columns[0]] = codes
    return dict(sorted(factors.items(), key=lambda item: -item[1].max()))


def _list_uncrossed_pairs(design: Design, factors: dict[str, IntArray]) -> list[tuple[str, str]]:
    """Return the pairs of `factors` that no term crosses, and that can have `MIN_GROUPS` cells."""
    factor_terms = [term for term in design.formula.terms if term.keys <= design.factors.keys()]
    crossed = {
        frozenset(pair)
        for term in (*factor_terms, *design.formula.absorbed)
        for pair in combinations(term.columns, 2)
    }
    level_counts = {name: int(codes.max()) + 1 for name, codes in factors.items()}
    return [
        (a, b)
        for a, b in combinations(factors, 2)
        if frozenset((a, b)) not in crossed and level_counts[a] * level_counts[b] >= MIN_GROUPS
    ]


def _iter_crossings(
    design: Design, factors: dict[str, IntArray], pairs: list[tuple[str, str]]
) -> Iterator[_CandidateGrouping]:
    """Yield those `pairs` of `factors` in which at least `MIN_GROUPS` cells have several rows."""
    is_first = design.sample.first_occurrence_mask
    rows = slice(None) if is_first.all() else np.flatnonzero(is_first)
    for a, b in pairs:
        cells = combine_codes(factors[a], factors[b])
        if np.count_nonzero(np.bincount(cells[rows]) > 1) >= MIN_GROUPS:
            yield _CandidateGrouping((a, b), cells, rows, factor_codes=(factors[a], factors[b]))


def _compute_additive_rank(a: IntArray, b: IntArray) -> int:
    """Return the rank of two factors' main effects, given the levels `a` and `b` of each cell."""
    a, b = compress_codes(a), compress_codes(b)
    a_count, b_count = int(a.max()) + 1, int(b.max()) + 1
    if np.bincount(a).max() == b_count:  # one level of `a` connects all the levels of `b`
        return a_count + b_count - 1
    # These are slow to import, and only a sparse table needs them.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    level_count = a_count + b_count
    graph = coo_array((np.ones(len(a)), (a, a_count + b)), shape=(level_count, level_count))
    return level_count - int(connected_components(graph, directed=False)[0])


def _adjust_for_clusters(
    e: FloatArray, codes: IntArray, clusters: IntArray, is_coarser: bool
) -> tuple[FloatArray, IntArray]:
    """Return the residuals and group codes with which to test correlation beyond `clusters`.

    These are the cluster means if the grouping `is_coarser`, and otherwise the deviations from
    them.
    """
    _, first_rows, cluster_indices = np.unique(clusters, return_index=True, return_inverse=True)
    means = np.bincount(cluster_indices, e) / np.bincount(cluster_indices)
    return (means, codes[first_rows]) if is_coarser else (e - means[cluster_indices], codes)


def _remove_trend(e: FloatArray, x: FloatArray) -> FloatArray:
    x = x - x.mean()
    return np.asarray(e - x * (x @ e) / ((x @ x) or 1))


def _is_smooth_curve(e: FloatArray, codes: IntArray, level_values: FloatArray) -> bool:
    """Return whether the means of `e` by `codes` follow a cubic in `level_values`.

    The cubic must fit significantly better than a line, and explain most of the variance between
    the groups that exceeds sampling error. Arbitrary identifiers rarely do either.
    """
    sizes = np.bincount(codes)
    levels = np.flatnonzero(sizes)
    if len(levels) < MIN_GROUPS or len(levels) == len(e):
        return False
    roots, x = np.sqrt(sizes[levels]), level_values[levels]
    means = np.bincount(codes, e - e.mean())[levels] / roots  # scaled to equal variances
    basis = roots[:, None] * np.vander((x - x.mean()) / x.std(), 4)
    remainder = means - basis @ np.linalg.lstsq(basis, means)[0]
    ss_between, ss_remainder = float(means @ means), float(remainder @ remainder)
    df_remainder, ss_curve = len(levels) - 4, ss_between - ss_remainder
    ms_within = (len(e) * float(e.var()) - ss_between) / (len(e) - len(levels))
    test = JointTest(2, df_remainder, ss_curve / 2 / max(ss_remainder / df_remainder, 1e-300))
    return test.p_value < CHECK_ALPHA and ss_curve > ss_remainder - df_remainder * ms_within


def _test_one_way_anova(
    e: FloatArray,
    codes: IntArray,
    weights: FloatArray | None = None,
    between_rank: int = 1,
    within_rank: int = 0,
) -> Check:
    """Run the F test of `e` grouped by `codes`. The effect size is the intraclass correlation.

    `e` is centred, and already multiplied by the root of any `weights`. `between_rank` and
    `within_rank` are the degrees of freedom that were fitted between and within the groups.
    """
    sizes = np.bincount(codes)
    n, group_count = len(e), int(np.count_nonzero(sizes))
    df_between, df_within = group_count - between_rank, n - group_count - within_rank
    if min(df_between, df_within) < 1:
        return Check()
    totals = np.bincount(codes, e if weights is None else e * np.sqrt(weights))
    group_weights = sizes if weights is None else np.bincount(codes, weights)
    ss_between = float(np.sum(totals**2 / np.maximum(group_weights, 1e-300)))
    ms_between = ss_between / df_between
    ms_within = max((float(e @ e) - ss_between) / df_within, 1e-16 * ms_between, 1e-300)
    effective_size = (n - float(sizes @ sizes) / n) / (group_count - 1)
    correlation = (ms_between - ms_within) / (ms_between + (effective_size - 1) * ms_within)
    test = JointTest(df_between, df_within, ms_between / ms_within)
    return Check(test.statistic, test.p_value, correlation)
