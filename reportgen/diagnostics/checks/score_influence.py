"""The check that no row dominates a coefficient, for a model that has scores but no leverages."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasScores

MAX_DFBETAS = 1.0
_MIN_EXTREME_SHARE = 0.2  # of a variable's sum of squares about its mean


@immutable
class ScoreInfluence:
    """The row whose removal moves a coefficient most, in that one's classical standard errors."""

    row_index: int
    row_number: int
    coefficient_index: int
    dfbetas: float

    name: ClassVar[str] = "row_influence"
    summary_module: ClassVar[str] = "score_checks"
    recommender: ClassVar[str] = (
        "reportgen.analysis.model_checking.score_remedies:recommend_exclusion"
    )

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has scores, and a finite slope."""
        model = diagnostics.model
        if not (isinstance(model, HasScores) and diagnostics.inference.traits.has_row_influence):
            return None
        slopes = np.array(model.parameters.get_indices(range(len(model.design.formula.terms))), int)
        if not len(slopes := slopes[np.isfinite(model.coef[slopes])]):
            return None
        dfbetas, slope, row_index = max(_iter_largest_shifts(model, slopes))
        row_number = int(model.design.sample.row_numbers[row_index])
        return cls(row_index, row_number, int(slopes[slope]), dfbetas)

    @property
    def status(self) -> Status:
        return "concern" if self.dfbetas > MAX_DFBETAS else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return the most influential row, for the results JSON."""
        return {self.name: {"row": self.row_number, "dfbetas": self.dfbetas}}


CHECK = ScoreInfluence


def _iter_largest_shifts(model: HasScores, slopes: IntArray) -> Iterator[tuple[float, int, int]]:
    """Yield candidates for the largest DFBETAS, each with its index in `slopes` and its row index.

    They are first-order values, from the scores of `model`. A row with an extreme predictor pulls
    the fit to itself and so has a small score; its value comes from a refit.
    """
    loadings = model.linear_map.coefficient_loadings[slopes]
    norms, weight_scale = np.linalg.norm(loadings, axis=1), model.design.prior_weights.mean() ** 0.5
    directions = loadings / (norms * weight_scale)[:, None]
    scores = model.compute_scores(allow_sparse=False)
    for rows, block in scores.blocks:
        shifts = directions @ block
        shifts *= scores.residuals[rows]
        slope, row = np.unravel_index(np.abs(shifts, out=shifts).argmax(), shifts.shape)
        yield float(shifts[slope, row]), int(slope), rows.start + int(row)
    if (row_index := _find_extreme_row(model.design)) is not None:
        shifts = np.abs(_compute_refit_change(model, row_index)[slopes]) / (norms * weight_scale)
        yield float(shifts.max()), int(shifts.argmax()), row_index


def _find_extreme_row(design: Design) -> int | None:
    """Return the row of `design` with the largest share of a number's variation, if it is large."""
    candidates = []
    for variable in design.formula.variables:
        if variable.key in design.factors or design.values[variable.key].ndim > 1:
            continue
        x = np.asarray(design.values[variable.key][design.sample.locate()], float)
        deviations = x - x.mean()
        row_index = int(np.argmax(np.square(deviations, out=deviations)))
        share = deviations[row_index] / (deviations.sum() or 1)
        if share >= _MIN_EXTREME_SHARE and len(np.unique(x)) > 2:
            candidates.append((share, row_index))
    return max(candidates)[1] if candidates else None


def _compute_refit_change(model: HasScores, row_index: int) -> FloatArray:
    """Return each coefficient's change without the row at `row_index`; 0 where it is undefined."""
    try:
        refit = model.refit_without_rows(np.array([row_index]))
    except ReportError:
        return np.zeros(len(model.coef))
    if refit.parameters.names != model.parameters.names:  # the row was a category's only one
        return np.zeros(len(model.coef))
    return np.nan_to_num(refit.coef - model.coef, posinf=0, neginf=0)
