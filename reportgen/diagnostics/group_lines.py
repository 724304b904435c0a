"""The fitted line of each group of a mixed model, with the group's rows."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.design import Design
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResiduals
from reportgen.models.random_effects import HasRandomEffects

MAX_GROUPS_SHOWN = 12
_MAX_ROWS_PER_GROUP = 200


@immutable
class GroupLine:
    """One group's rows in ascending order of `x`, with their own fit and the fixed terms' fit."""

    label: str
    x: FloatArray
    observed: FloatArray
    fitted: FloatArray
    population: FloatArray


@immutable
class GroupLines:
    """The lines of some of the groups of `grouping`, against the numeric `column`.

    If `is_adjusted`, the terms without `column`, the offset and the other groupings are held at
    their group means, and the rows are shifted to match. That leaves the residuals unchanged.
    """

    grouping: RandomDesign
    column: str
    lines: Sequence[GroupLine]
    is_adjusted: bool

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Build the lines; None unless a numeric predictor varies within the model's groups."""
        model = diagnostics.model
        if not (isinstance(model, HasRandomEffects) and isinstance(model, HasResiduals)):
            return None
        if (choice := _choose_grouping_and_column(model.design)) is None:
            return None
        grouping, column = choice
        order = np.argsort(model.random_effects[_find_term(model.design, grouping)].modes[:, -1])
        ranks = np.unique(np.linspace(0, len(order) - 1, MAX_GROUPS_SHOWN).round().astype(int))
        results = [_build_line(model, grouping, column, int(group)) for group in order[ranks]]
        lines, adjustments = zip(*results, strict=True)
        return cls(grouping, column, lines, any(adjustments))


def _find_term(design: Design, grouping: RandomDesign) -> int:
    return next(i for i, random in enumerate(design.random) if random is grouping)


def _choose_grouping_and_column(design: Design) -> tuple[RandomDesign, str] | None:
    """Prefer a random slope, and then the first numeric predictor that varies within groups."""
    slopes = [(r, name) for r in design.random for term in r.term.terms for name in term.columns]
    others = [(r, name) for r in design.random for name in design.formula.predictor_columns]
    factor_columns = {
        name
        for variable in design.formula.variables_with_slopes
        if variable.key in design.factors
        for name in variable.expression.columns
    }
    for random, name in (*slopes, *others):
        if name not in factor_columns:
            values = design.sample.get_numeric_values(name)
            examples = np.zeros(random.level_count)
            examples[random.codes] = values
            if (examples[random.codes] != values).any():
                return random, name
    return None


def _build_line(
    model: HasRandomEffects, grouping: RandomDesign, column: str, group: int
) -> tuple[GroupLine, bool]:
    """Return the line of `group` against `column`, and whether its rows needed adjusting."""
    assert isinstance(model, HasResiduals)
    design = model.design
    rows: IntArray = np.flatnonzero(grouping.codes == group)
    rows = rows[:: -(-len(rows) // _MAX_ROWS_PER_GROUP)]
    x = design.sample.take(rows).get_numeric_values(column)
    rows, x = rows[np.argsort(x)], np.sort(x)
    matrix = design.build_matrix(rows)
    held = np.ones(matrix.shape[1], bool)
    for term, indices in zip(design.formula.terms, design.term_coefficients, strict=True):
        others = (
            design.sample.take(rows).get_equality_keys(c) for c in term.columns if c != column
        )
        held[indices] = any(np.ptp(values) for values in others)
    matrix[:, held] = matrix[:, held].mean(axis=0)
    population = model.linear_map.evaluate(matrix)
    population += 0 if design.offset is None else design.offset[rows].mean()
    group_eta = population.copy()
    for effects in model.random_effects:
        random = effects.design
        parts = random.columns[rows] * effects.modes[random.codes[rows]]
        columns = [
            {name for v, _ in c.parts for name in v.expression.columns}
            for c in random.coding.columns
        ]
        varies = np.array(
            [False] * random.term.intercept + [names == {column} for names in columns]
        )
        varies &= not np.ptp(random.codes[rows])
        group_eta += np.where(varies, parts, parts.mean(axis=0)).sum(axis=1)
    inverse, eta = model.scale.link.inverse, model.linear_predictor[rows]
    observed = design.y_per_trial[rows]
    is_adjusted = not np.allclose(group_eta, eta, rtol=1e-9, atol=1e-6 * np.ptp(observed))
    if not model.scale.has_link:
        observed = observed + group_eta - eta
    label = grouping.level_labels[group]
    return GroupLine(label, x, observed, inverse(group_eta), inverse(population)), is_adjusted
