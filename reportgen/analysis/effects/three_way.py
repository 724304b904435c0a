"""Simple effects of a three-way interaction: one variable's effect in each cell of the others."""

import math
from collections.abc import Iterator
from itertools import product

from reportgen.analysis.effects.engine import (
    MAX_LEVELS_COMPARED,
    Effects,
    LevelEffects,
    cache_on_effects,
)
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.records import Json
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, JointTest

MAX_THREE_WAYS = 3  # three-way interactions that get a table and a figure
_MAX_CELLS = 60


@immutable
class ThreeWayEffects:
    """The effect of `focal_predictor` in each of `cells`, as `level_effects` or as `slopes`."""

    names: tuple[str, ...]
    test: JointTest
    focal_predictor: Predictor
    moderators: list[Predictor]
    cells: list[tuple[float, ...]]  # the moderators' typical values
    level_effects: list[LevelEffects]
    slopes: EstimateTable

    @property
    def extreme_cell_indices(self) -> list[int]:
        """Indices of the cells with each numeric moderator at an extreme typical value."""
        extremes = [
            p.typical_values if p.is_factor else p.typical_values[[0, -1]] for p in self.moderators
        ]
        return [i for i, (a, b) in enumerate(self.cells) if a in extremes[0] and b in extremes[1]]

    @property
    def conditions(self) -> list[tuple[tuple[Predictor, float], ...]]:
        """For each cell, each moderator with its value."""
        return [tuple(zip(self.moderators, cell, strict=True)) for cell in self.cells]

    @property
    def serialized_cells(self) -> list[Json]:
        return [
            {
                p.name: p.serialize_value(value)
                for p, value in zip(self.moderators, cell, strict=True)
            }
            for cell in self.cells
        ]


@cache_on_effects
def compute_three_way_effects(effects: Effects) -> list[ThreeWayEffects]:
    """Compute the simple effects of each three-way interaction in `effects`, by ascending p."""
    return sorted(_iter_three_way_effects(effects), key=lambda three_way: three_way.test.p_value)


def _iter_three_way_effects(effects: Effects) -> Iterator[ThreeWayEffects]:
    for names, test in effects.effect_tests.items():
        if len(names) != 3 or math.isnan(test.p_value) or not effects.has_contrasts:
            continue
        predictors = [effects.predictors[name] for name in names]
        if (focal := next((p for p in predictors if _can_be_focal(effects, p)), None)) is None:
            continue
        moderators = [p for p in predictors if p is not focal]
        if len(moderators[0].typical_values) * len(moderators[1].typical_values) > _MAX_CELLS:
            continue
        cells = list(product(*(p.typical_values.tolist() for p in moderators)))
        points: list[Point] = [{moderators[0].name: a, moderators[1].name: b} for a, b in cells]
        level_effects = (
            effects.compare_levels(focal.name, focal.levels, points) if focal.levels else []
        )
        slopes = effects.estimate_slopes(focal.name, [] if focal.is_factor else points)
        yield ThreeWayEffects(names, test, focal, moderators, cells, level_effects, slopes)


def _can_be_focal(effects: Effects, predictor: Predictor) -> bool:
    """Return whether one slope or one set of contrasts describes `predictor` within a cell."""
    terms = (effects.model.design.formula.terms[i] for i in predictor.terms)
    is_univariate = all(
        len(variable.expression.columns) == 1 for term in terms for variable in term.variables
    )
    has_single_effect = predictor.shape not in ("curve", "steps") and not predictor.cuts
    has_few_levels = len(predictor.levels) <= MAX_LEVELS_COMPARED
    return (
        is_univariate
        and has_single_effect
        and has_few_levels
        and not effects.is_covariate(predictor.name)
        and predictor.name not in effects.absorbed_variables
    )
