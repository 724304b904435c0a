"""Indirect, direct and total effects, at the typical values of any moderators."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import product
from math import prod
from operator import add, mul

import numpy as np

from reportgen.analysis.effects.difference_in_differences import get_baseline
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.mediation.paths import ModeratorValues, PathEdge, build_edges, iter_paths
from reportgen.analysis.mediation.replicates import JointResamples, Replicated
from reportgen.config.settings import BootstrapConfig
from reportgen.diagnostics.base import build_diagnostics
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles, build_design
from reportgen.formula.terms import Formula
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.bootstrap import describe_failed_resamples
from reportgen.inference.estimates import EstimateTable
from reportgen.models.capabilities import require_capability
from reportgen.models.qr_model import HasSumsOfSquares

MAX_INDIRECT_EFFECTS = 1_000  # paths × contrasts × combinations of the moderators' values

_Path = Sequence[PathEdge]


@immutable
class MediatedEffect:
    """One effect of the focal predictor, or one index of moderated mediation.

    Attributes:
        estimates: A single estimate, per unit of the focal predictor or of `level`.
        through: The mediators on its path; empty unless it is one indirect effect or its index.
        level: The level that is compared with the reference; None for a number.
        moderator: For an index, the moderator by which the effect changes.
        moderator_level: For an index, the level that is compared with the moderator's reference.
    """

    estimates: EstimateTable
    through: tuple[FormulaVariable, ...]
    level: str | None
    at: ModeratorValues
    moderator: Predictor | None = None
    moderator_level: str | None = None


@immutable
class Mediation:
    """The effects along `edges`, among `equations`: the mediators' models, then the outcome's."""

    equations: Sequence[Effects]
    edges: Sequence[PathEdge]
    resamples: JointResamples

    @cached_property
    def direct_edge(self) -> PathEdge:
        return next(e for e in self.edges if e.target_node - e.source_node == len(self.equations))

    @property
    def mediators(self) -> list[FormulaVariable]:
        return [equation.model.design.formula.response for equation in self.equations[:-1]]

    @property
    def is_serial(self) -> bool:
        return any(len(path) > 2 for path in self.paths)

    @cached_property
    def paths(self) -> list[_Path]:
        """The indirect paths, shortest first."""
        paths = iter_paths(self.edges, 0, len(self.equations))
        return sorted((path for path in paths if len(path) > 1), key=len)

    @cached_property
    def moderators(self) -> dict[str, Predictor]:
        moderators: dict[str, Predictor] = {}
        for edge in self.edges:
            for name in edge.moderators:
                predictor = edge.equation.predictors[name]
                if moderators.setdefault(name, predictor).levels != predictor.levels:
                    raise ReportError(
                        f'the moderator "{name}" differs in its type or levels between the '
                        "formulas. Write it the same way in each."
                    )
        return moderators

    @property
    def levels(self) -> list[str | None]:
        """The levels of the focal predictor but its reference; a single None for a number."""
        edge = self.direct_edge
        return [v for i, v in enumerate(edge.levels) if i != edge.reference_index] or [None]

    @cached_property
    def indirect(self) -> list[MediatedEffect]:
        return [effect for path in self.paths for effect in self._estimate_sum([path], path)]

    @cached_property
    def total_indirect(self) -> list[MediatedEffect]:
        return self._estimate_sum(self.paths)

    @cached_property
    def direct(self) -> list[MediatedEffect]:
        edge = self.direct_edge
        return self._split_levels(
            (at, edge.equation.estimate_rows(edge.build_rows(at)))
            for at in self._iter_values(edge.moderators)
        )

    @property
    def has_total_model(self) -> bool:
        """Whether the total is the effect in a regression of the outcome without the mediators.

        That holds if no path is moderated, and every equation has the same other terms.
        """
        mediator_keys = {mediator.key for mediator in self.mediators}
        formulas = [equation.model.design.formula for equation in self.equations]
        specifications = {
            (f.is_centred, frozenset(t.keys for t in f.terms if t.keys.isdisjoint(mediator_keys)))
            for f in formulas
        }
        return len(specifications) == 1 and not self.moderators

    @cached_property
    def total(self) -> list[MediatedEffect]:
        edge = self.direct_edge
        if not self.has_total_model:
            return self._estimate_sum([*self.paths, [edge]])
        model, mediator_keys = edge.equation.model, {mediator.key for mediator in self.mediators}
        terms = enumerate(model.design.formula.terms)
        kept = [i for i, term in terms if term.keys.isdisjoint(mediator_keys)]
        equation = Effects(build_diagnostics(model.refit(model.design.select_terms(kept))))
        return self._split_levels([({}, replace(edge, equation=equation).average)])

    @cached_property
    def moderation_index(self) -> list[MediatedEffect]:
        """The change in each indirect effect by each of its moderators, `at` any others' values."""
        indices = []
        for path in self.paths:
            names = _list_moderators([path])
            for name in names:
                for at in self._iter_values([other for other in names if other != name]):
                    for level, change in self._iter_changes(path, self.moderators[name], at):
                        effects = self._split_levels([(at, change.summarize(self._alpha))], path)
                        indices += [
                            replace(e, moderator=self.moderators[name], moderator_level=level)
                            for e in effects
                        ]
        return indices

    @property
    def notices(self) -> list[str]:
        fitted_count = int(self.resamples.fitted_mask.sum())
        return describe_failed_resamples(fitted_count, self.resamples.settings.resamples)

    @property
    def _alpha(self) -> float:
        return self.equations[-1].model.options.alpha

    def _iter_values(self, names: Sequence[str]) -> Iterator[ModeratorValues]:
        values = (self.moderators[name].typical_values.tolist() for name in names)
        return (dict(zip(names, cell, strict=True)) for cell in product(*values))

    def _multiply_edges(self, path: _Path, at: ModeratorValues) -> Replicated:
        return reduce(
            mul, (self.resamples.replicate(e.target_node - 1, e.build_rows(at)) for e in path)
        )

    def _estimate_sum(self, paths: Sequence[_Path], through: _Path = ()) -> list[MediatedEffect]:
        """Estimate the sum of the effects along `paths`, and attribute it to the path `through`."""
        sums = (
            (at, reduce(add, (self._multiply_edges(path, at) for path in paths)))
            for at in self._iter_values(_list_moderators(paths))
        )
        return self._split_levels(((at, v.summarize(self._alpha)) for at, v in sums), through)

    def _split_levels(
        self, tables: Iterable[tuple[ModeratorValues, EstimateTable]], path: _Path = ()
    ) -> list[MediatedEffect]:
        """Return an effect for each row of `tables`, ordered by level and then by the values."""
        tables, through = list(tables), tuple(edge.source for edge in path[1:])
        return [
            MediatedEffect(table.take([i]), through, level, at)
            for i, level in enumerate(self.levels)
            for at, table in tables
        ]

    def _iter_changes(
        self, path: _Path, moderator: Predictor, at: ModeratorValues
    ) -> Iterator[tuple[str | None, Replicated]]:
        """Yield the change in the effect along `path` for each level or unit of `moderator`.

        There is none for a number in which the effect is not linear, as when it moderates twice.
        """
        values = moderator.get_grid_values(4).tolist()
        effects = [self._multiply_edges(path, {**at, moderator.name: value}) for value in values]
        if moderator.is_factor:
            reference = int(get_baseline(moderator))
            for i, level in enumerate(moderator.levels):
                if i != reference:
                    yield level, effects[i] + effects[reference].scale_by(-1)
            return
        steps = np.diff([effect.values for effect in effects], axis=0)
        if np.allclose(steps, steps[0], rtol=1e-7, atol=0):
            change = effects[-1] + effects[0].scale_by(-1)
            yield None, change.scale_by(1 / (values[-1] - values[0]))


def _list_moderators(paths: Sequence[_Path]) -> list[str]:
    return list(dict.fromkeys(name for path in paths for edge in path for name in edge.moderators))


def estimate_mediation(
    outcome: Effects,
    formulas: Sequence[Formula],
    roles: ColumnRoles,
    configured_values: Mapping[str, Sequence[str]],
) -> Mediation:
    """Fit the mediators' `formulas` to the rows of `outcome`, and estimate every effect.

    `roles` builds their designs, and `configured_values` replace a moderator's typical values.
    """
    advice = "Mediation needs a linear model with no random terms or instruments."
    model = require_capability(outcome.model, HasSumsOfSquares, "mediators", advice)
    for response in (formula.response for formula in formulas):
        if response.expression.column and model.design.is_factor_column(response.expression.column):
            raise ReportError(
                f"the mediator {response.name} must be numeric, because its model is linear. Code "
                "two categories as 0 and 1, or set `type: numeric` for it under variables."
            )
    designs = [build_design(formula, model.design.sample, roles) for formula in formulas]
    equations = [
        *(Effects(build_diagnostics(model.refit(d)), configured_values) for d in designs),
        outcome,
    ]
    if exact := [e.model.design.formula.response.name for e in equations if e.model.is_exact]:
        raise ReportError(
            f"the formula of {exact[0]} fits it exactly, so its paths cannot be separated. Remove "
            "the term that determines it."
        )
    assert model.options.focal_predictor
    edges = build_edges(equations, model.options.focal_predictor)
    resamples = JointResamples(equations, model.options.bootstrap or BootstrapConfig())
    mediation = Mediation(equations, edges, resamples)
    value_count = prod(len(p.typical_values) for p in mediation.moderators.values())
    if (count := len(mediation.paths) * len(mediation.levels) * value_count) > MAX_INDIRECT_EFFECTS:
        raise ReportError(
            f"the paths, levels and moderators give {count:,} indirect effects, over the limit of "
            f"{MAX_INDIRECT_EFFECTS:,}. Use fewer of them."
        )
    _ = mediation.indirect, mediation.direct, mediation.total, mediation.moderation_index
    return mediation
