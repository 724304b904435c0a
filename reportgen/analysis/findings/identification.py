"""Findings on effects that the data cannot identify, wholly or in part."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import MAX_ITEMS_DESCRIBED
from reportgen.analysis.findings.evidence import are_nested_factors
from reportgen.immutable import immutable

Cause = Literal["absorbed", "partly_absorbed", "aliased", "mixture"]


@immutable
class UnidentifiedVariables(Finding):
    """The variables `names`, whose effects cannot be estimated because of `cause`."""

    cause: Cause
    names: list[str]

    @property
    def kind(self) -> str:
        return self.cause

    @property
    def variables(self) -> Sequence[str]:
        return self.names


@immutable
class EmptyCells(Finding):
    """Two crossed factors, `empty_count` of whose `cell_count` combinations have no rows."""

    names: tuple[str, ...]
    empty_count: int
    cell_count: int

    kind = "empty_cells"

    @property
    def variables(self) -> Sequence[str]:
        return self.names


def find_unidentified_effects(analysis: Analysis) -> Iterator[Finding]:
    """Yield the absorbed, aliased and mixture variables of `analysis`, and any empty cells."""
    effects, model = analysis.effects, analysis.model
    tests, absorbed = effects.variable_tests, effects.absorbed_variables

    def find_variables(cause: Cause, names: list[str]) -> list[Finding]:
        return [UnidentifiedVariables(cause, names)] if names else []

    yield from find_variables("absorbed", [name for name in tests if name in absorbed])
    yield from find_variables("partly_absorbed", effects.partly_absorbed_variables)
    yield from islice(_iter_empty_cells(effects), MAX_ITEMS_DESCRIBED)
    yield from find_variables("aliased", [n for n in tests if not (tests[n].df or n in absorbed)])
    terms = (model.design.formula.terms[i] for i in model.parameters.mixture_terms)
    yield from find_variables("mixture", list(dict.fromkeys(n for t in terms for n in t.columns)))


def _iter_empty_cells(effects: Effects) -> Iterator[EmptyCells]:
    if not effects.model.parameters.aliased_indices:
        return
    for names in effects.effect_tests:
        first, *others = (effects.predictors[name] for name in names)
        if len(others) == 1 and first.is_factor and (second := others[0]).is_factor:
            cell_count = len(first.levels) * len(second.levels)
            cell_codes = first.codes * len(second.levels) + second.codes
            filled_count = int(np.count_nonzero(np.bincount(cell_codes)))
            if filled_count < cell_count and not are_nested_factors(effects, names):
                yield EmptyCells(names, cell_count - filled_count, cell_count)
