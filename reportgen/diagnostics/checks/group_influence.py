"""The check that no group dominates a mixed model's coefficients, by Cook's distance."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.arrays import FloatArray, add_by_level, find_largest_indices, iter_row_blocks
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.checks.group_count import MIN_GROUPS_FOR_VARIANCE
from reportgen.diagnostics.group_structure import GroupStructure
from reportgen.errors import ReportError
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResiduals

MAX_COOKS_DISTANCE = 1.0
_REFIT_COUNT = 3
# Among more groups than this, one has so little leverage that its score gives its distance.
_MAX_GROUPS_FOR_REFITS, _MAX_ROWS_FOR_REFITS = 200, 20_000


@immutable
class GroupInfluence:
    """The group whose removal moves the coefficients most, with its Cook's distance."""

    grouping: RandomDesign | None = None
    group_index: int = 0
    distance: float = np.nan

    name: ClassVar[str] = "group_influence"
    summary_module: ClassVar[str] = "grouped_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has random terms and residuals.

        The groups' scores rank them, and the model is refitted without each of the first few.
        """
        model, structure = diagnostics.model, diagnostics.find(GroupStructure)
        if structure is None or not isinstance(model, HasResiduals):
            return None
        groupings = [g for g in structure.groupings if g.level_count >= MIN_GROUPS_FOR_VARIANCE]
        # A nested group is part of a larger one, whose influence includes it.
        inner = [a for a, b in structure.nested if any(b is g for g in groupings)]
        groupings = [g for g in groupings if not any(g is a for a in inner)]
        candidates = []
        for grouping in groupings:
            distances = _approximate_distances(model, grouping)
            can_refit = len(distances) <= _MAX_GROUPS_FOR_REFITS and model.n <= _MAX_ROWS_FOR_REFITS
            for i in find_largest_indices(distances, _REFIT_COUNT).tolist():
                exact = _compute_distance(model, grouping, i) if can_refit else np.nan
                distance = float(distances[i]) if np.isnan(exact) else exact
                candidates.append(cls(grouping, i, distance))
        return max(candidates, key=lambda candidate: candidate.distance, default=cls())

    @property
    def status(self) -> Status:
        if self.grouping is None:
            return "unchecked"
        return "concern" if self.distance > MAX_COOKS_DISTANCE else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return the most influential group, for the results JSON."""
        if self.grouping is None:
            return {}
        entry = {
            "group": self.grouping.group_name,
            "level": self.grouping.level_labels[self.group_index],
            "cooks_distance": self.distance,
        }
        return {"influential_group": entry}


CHECK = GroupInfluence


def _approximate_distances(model: HasResiduals, grouping: RandomDesign) -> FloatArray:
    """Return each group's Cook's distance to first order, from its sum of the rows' scores."""
    design, residuals = model.design, model.residuals
    # A row's score for its linear predictor is its residual times dμ/dη over its variance.
    scores = model.pearson_residuals**2 / np.where(residuals == 0, np.inf, residuals)
    scores *= model.scale.link.derivative(model.linear_predictor)
    scores *= 1 if design.trials is None else design.trials
    sums = np.zeros((len(model.coef), grouping.level_count))
    for rows in iter_row_blocks(model.n, design.width):
        add_by_level(sums, grouping.codes[rows], design.build_matrix(rows).T * scores[rows])
    shifts = model.linear_map.compute_loadings(sums.T)
    return np.asarray(np.mean(shifts**2, axis=1) / model.dispersion)


def _compute_distance(model: HasResiduals, grouping: RandomDesign, index: int) -> float:
    """Return Cook's distance from a refit without the group at `index`; NaN if there is none."""
    try:
        refit = model.refit_without_rows(np.flatnonzero(grouping.codes == index))
    except ReportError:
        return np.nan
    is_estimated = np.isfinite(model.coef)
    if (np.isfinite(refit.coef) != is_estimated).any():
        return np.nan
    loadings = model.linear_map.coefficient_loadings[is_estimated]
    norms = np.linalg.norm(loadings, axis=1)
    change = (refit.coef - model.coef)[is_estimated]
    shift = np.linalg.lstsq(loadings / norms[:, None], change / norms)[0]
    return float(np.mean(shift**2) / model.dispersion)
