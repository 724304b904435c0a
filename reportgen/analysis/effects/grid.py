"""The reference grid: design matrix rows for given values, with other variables held typical.

A point fixes some variables. Every other numeric variable is at its mean, every other factor is
averaged equally over its levels, and an offset is 0. For y ~ arm * weight with the arms a and b,
and a mean weight of 80, the point {arm: b} is the row (1, 1, 80, 80), and the point {weight: 70}
is the row (1, ½, 70, 35).

A balanced mean is such a row times the coefficients, a contrast is the difference of two, and a
slope is a derivative. None depends on the reference level, the centring or the coding.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np

from reportgen.analysis.effects.nesting import find_nested_groups, weight_level_combinations
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, Column
from reportgen.errors import ReportError
from reportgen.formula.coding import AVERAGE_LEVEL
from reportgen.formula.expressions import Condition, Evaluator, to_numeric
from reportgen.formula.sample import Sample
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

Point = Mapping[str | FormulaVariable, float]
"""Values by variable name. A discretised number, such as I(x > 30), can be set to a level index."""

ValueTable = Mapping[str | FormulaVariable, FloatArray]
"""Columns of values, under the keys of a `Point`."""

_MAX_BATCH_ELEMENTS = 2_000_000
MAX_COMBINATIONS = 10_000


@immutable
class Cells:
    """Combinations of values, each of which has a share in the average at one point."""

    table: ValueTable
    point_indices: IntArray  # ascending; a point that no combination matches is absent
    weights: FloatArray  # these sum to 1 within a point


@immutable
class ReferenceGrid:
    """Builds the design matrix rows of `model` for points in the space of `predictors`."""

    model: FittedModel
    predictors: Mapping[str, Predictor]

    def build_rows(
        self, points: Sequence[Point], anchors: Sequence[Point] | None = None
    ) -> FloatArray:
        """Build a design matrix row for each of `points`, with NaN where it is undefined.

        If `anchors` is given, conditions such as I(x > 30) are evaluated there instead.
        """
        width = self.model.design.matrix_width
        batch_size = max(1, _MAX_BATCH_ELEMENTS // max(width * len(self._weighted_cells[1]), 1))
        batches = (
            self._build_averaged_rows(
                points[i : i + batch_size], anchors and anchors[i : i + batch_size]
            )
            for i in range(0, len(points), batch_size)
        )
        return np.vstack([np.zeros((0, width)), *batches])

    def build_slope_rows(self, requests: Sequence[tuple[str, Point]]) -> FloatArray:
        """Differentiate the row at each (name, point) in `requests` by the named variable."""
        points: list[Point] = []
        anchors: list[Point] = []
        weights: list[float] = []
        starts = []
        for name, point in requests:
            predictor = self.predictors[name]
            nodes, node_weights = _build_stencil(predictor, point.get(name, predictor.mean))
            starts.append(len(points))
            points += [{**point, name: node} for node in nodes]
            anchors += [point] * len(nodes)
            weights += node_weights
        rows = self.build_rows(points, anchors if self._has_cuts else None)
        # Subtract the first node's row, so that constant columns have a derivative of exactly 0.
        rows -= rows[np.repeat(starts, np.diff([*starts, len(points)])).astype(int)]
        rows *= np.array(weights)[:, None]
        return np.add.reduceat(rows, starts) if starts else rows

    def evaluate_variable(
        self, variable: FormulaVariable, table: ValueTable, sample: Sample | None = None
    ) -> FloatArray | IntArray:
        """Return the values or level codes of `variable` for the column values in `table`.

        A column that `table` lacks is read from `sample`.
        """
        if name := variable.expression.column:
            is_factor = variable.key in self.model.design.factors
            return table[name].astype(np.intp) if is_factor else table[name]

        def get_column(name: str) -> Column:
            if sample is None or name in table:
                return self.predictors[name].build_column(table[name])
            return sample.get_column(name)

        evaluator = Evaluator(get_column, dict(self.model.design.transforms))
        if variable.key in self.model.design.factors:
            return self._evaluate_level_codes(variable, evaluator, table.get(variable))
        return self._evaluate_numeric(variable, evaluator, len(next(iter(table.values()))))

    def find_fixed_names(self, points: Sequence[Point], include_interacting: bool) -> set[str]:
        """Return the variables that `points` set, and the factors that share a nest with those.

        With `include_interacting`, add the variables that share a term with those of `points`.
        """
        names: set[str] = set()
        for key in {key for point in points for key in point}:
            names.update([key] if isinstance(key, str) else key.expression.columns)
        if include_interacting:
            terms = self.model.design.formula.terms
            names |= {c for n in names for i in self.predictors[n].terms for c in terms[i].columns}
        groups = ({factor.name for factor in group} for group in self.nested_groups)
        return names.union(*(group for group in groups if group & names))

    def expand_points(self, points: Sequence[Point]) -> Cells:
        """Expand `points` over the factors whose design columns cannot be averaged separately."""
        return self._match_cells(points, *self._weighted_cells)

    def enumerate_cells(self, points: Sequence[Point], names: Collection[str]) -> Cells:
        """Expand `points` over every factor in `names` that they do not set.

        There are no cells if that makes more than `MAX_COMBINATIONS` for a point.
        """
        groups = [group for group in self.nested_groups if group[0].name in names]
        excluded = {key for point in points for key in point} | {p.name for g in groups for p in g}
        factors = (p for p in self.predictors.values() if p.is_factor and p.name in names)
        groups += [[p] for p in factors if p.name not in excluded]
        if prod(len(group[-1].levels) for group in groups) > MAX_COMBINATIONS:
            points, groups = [], []
        return self._match_cells(points, *_cross_groups(groups))

    @cached_property
    def _has_cuts(self) -> bool:
        return any(predictor.cuts for predictor in self.predictors.values())

    def _match_cells(
        self, points: Sequence[Point], cells: ValueTable, weights: FloatArray
    ) -> Cells:
        """Pair each of `points` with the level combinations in `cells` that agree with it."""
        point_table = self._tabulate_points(points)
        matches = np.ones((len(points), len(weights)), bool)
        for name, values in cells.items():
            is_unset = np.array([name not in point for point in points], bool)
            matches &= (point_table[name][:, None] == values) | is_unset[:, None]
        point_indices, cell_indices = np.nonzero(matches)
        table = {
            key: cells[key][cell_indices] if key in cells else values[point_indices]
            for key, values in point_table.items()
        }
        shares = weights[cell_indices] / (matches @ weights)[point_indices]
        return Cells(table, point_indices, shares)

    def _build_averaged_rows(
        self, points: Sequence[Point], anchors: Sequence[Point] | None
    ) -> FloatArray:
        design, cells = self.model.design, self.expand_points(points)
        anchor_table = dict(cells.table)
        for key, column in self._tabulate_points(anchors).items() if anchors else ():
            if key not in self._weighted_cells[0]:
                anchor_table[key] = column[cells.point_indices]
        values = {
            v.key: self.evaluate_variable(
                v, anchor_table if v.key in design.factors else cells.table
            )
            for v in design.formula.variables
        }
        with np.errstate(all="ignore"):
            rows = design.encode_values(values, slice(0, len(cells.weights)))
            if self._weighted_cells[0]:
                matched_points, starts = np.unique(cells.point_indices, return_index=True)
                sums = np.add.reduceat(rows * cells.weights[:, None], starts) if len(rows) else rows
                rows = np.full((len(points), rows.shape[1]), np.nan)
                rows[matched_points] = sums
                # The weights may not sum to exactly 1.
                rows[matched_points, : design.formula.intercept] = 1
        return np.where(np.isfinite(rows), rows, np.nan)

    def _tabulate_points(self, points: Sequence[Point]) -> dict[str | FormulaVariable, FloatArray]:
        table: dict[str | FormulaVariable, FloatArray] = {}
        for name, predictor in self.predictors.items():
            default = AVERAGE_LEVEL if predictor.is_factor else predictor.mean
            table[name] = np.full(len(points), default, float)
            table |= {cut: np.full(len(points), np.nan) for cut in predictor.cuts}
        for i, point in enumerate(points):
            for key, value in point.items():
                table[key][i] = value
        return table

    def _evaluate_numeric(
        self, variable: FormulaVariable, evaluator: Evaluator, row_count: int
    ) -> FloatArray:
        training_values = self.model.design.values[variable.key]
        nan_values = np.full((row_count, *training_values.shape[1:]), np.nan)
        try:
            values = evaluator.evaluate_numeric(variable.expression)
        except ReportError:  # a B-spline outside its range
            return nan_values
        return values if values.shape == nan_values.shape else nan_values

    def _evaluate_level_codes(
        self, variable: FormulaVariable, evaluator: Evaluator, override_codes: FloatArray | None
    ) -> IntArray:
        """Return the level codes of `variable`, or `override_codes` where those are not NaN.

        A condition is evaluated. Other factors derived from numbers get `AVERAGE_LEVEL`.
        """
        levels = self.model.design.factors[variable.key].levels
        value = evaluator.evaluate(variable.expression)
        if isinstance(value, Condition):
            value = CategoricalColumn(np.nan_to_num(value.truth).astype(np.intp), ("False", "True"))
        if isinstance(value, CategoricalColumn):
            code_map = [levels.index(v) if v in levels else AVERAGE_LEVEL for v in value.levels]
            codes = np.array(code_map)[value.codes]
        else:
            codes = np.full(len(to_numeric(value, variable.expression)), AVERAGE_LEVEL)
        if override_codes is None:
            return codes
        return np.where(np.isnan(override_codes), codes, override_codes).astype(int)

    @cached_property
    def nested_groups(self) -> list[list[Predictor]]:
        """The groups of factors that are nested in the data, each with its outer factor first."""
        if not self.model.parameters.aliased_indices:  # nested factors always alias a column
            return []
        groups = find_nested_groups(self.predictors)
        return groups if prod(len(group[-1].levels) for group in groups) <= MAX_COMBINATIONS else []

    @cached_property
    def _weighted_cells(self) -> tuple[ValueTable, FloatArray]:
        """Level combinations, and their weights, of factors that cannot be averaged separately.

        These are nested factors and factors that are inputs of an expression.
        """
        expressions = (variable.expression for variable in self.model.design.formula.variables)
        names = {name for e in expressions if not e.column for name in e.columns}
        names -= {factor.name for group in self.nested_groups for factor in group}
        inputs = [[p] for p in self.predictors.values() if p.is_factor and p.name in names]
        return _cross_groups(self.nested_groups + inputs)


def _cross_groups(groups: Sequence[Sequence[Predictor]]) -> tuple[ValueTable, FloatArray]:
    """Return every combination of the observed cells of `groups` of factors, and its weight."""
    cells: dict[str | FormulaVariable, FloatArray] = {}
    weights: FloatArray = np.ones(1)
    for group in groups:
        codes, group_weights = weight_level_combinations(group)
        cells = {name: np.repeat(values, len(group_weights)) for name, values in cells.items()}
        cells |= {p.name: np.tile(c, len(weights)) for p, c in zip(group, codes, strict=True)}
        weights = np.outer(weights, group_weights).ravel()
    return cells, weights


def _build_stencil(predictor: Predictor, x: float) -> tuple[list[float], list[float]]:
    """Return the finite-difference nodes and weights for the derivative at `x`."""
    if predictor.shape in ("linear", "binary"):
        width = (predictor.high - predictor.low) or 1
        return [predictor.low, predictor.low + width], [-1 / width, 1 / width]
    step = 0.002 * (min(predictor.sd, x) if predictor.low > 0 and x > 0 else predictor.sd)
    # Near an end of the range, shift the nodes inwards, where every term is defined.
    node_shift = 0
    if x - 2 * step < predictor.low:
        node_shift += 2
    if x + 2 * step > predictor.high:
        node_shift -= 2
    nodes = x + step * (np.arange(-2, 3) + node_shift)
    weights = np.linalg.inv(np.vander((nodes - x) / step, increasing=True))[1] / step
    return nodes.tolist(), weights.tolist()
