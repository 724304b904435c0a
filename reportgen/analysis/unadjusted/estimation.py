"""Fits of each predictor alone, on the rows and with the options of the reported model."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.average_changes import AverageChanges, list_effect_sources
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.refits import fit_unadjusted
from reportgen.errors import ReportError
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable


@immutable
class UnadjustedEffect:
    """The `unadjusted` and `adjusted` effects of `source`, with one row for each of `levels`."""

    source: Predictor | FormulaVariable
    levels: Sequence[str | None]  # a single None for a slope
    reference: str | None
    unadjusted: EstimateTable
    adjusted: EstimateTable
    error_message: str = ""  # why `source` could not be fitted alone


def estimate_unadjusted_effects(effects: Effects) -> list[UnadjustedEffect]:
    """Estimate the effect of each predictor of `effects` alone, and in the whole model."""
    sources = {
        source if isinstance(source, str) else source.key: source
        for source in _iter_sources(effects)
    }
    return [
        _estimate_effect(effects, source)
        for source in sources.values()
        if AverageChanges.build(effects.population, source).compared_levels
    ]


def _iter_sources(effects: Effects) -> Iterator[str | FormulaVariable]:
    """Yield each column or expression of `effects` that gets a fit of its own."""
    design = effects.model.design
    for name, predictor in effects.predictors.items():
        variables = [v for v in design.formula.variables if name in v.expression.columns]
        yield from list_effect_sources(design, predictor)
        for variable in variables:
            if len(variable.expression.columns) > 1 and design.values[variable.key].ndim == 1:
                yield variable


def _estimate_effect(effects: Effects, source: str | FormulaVariable) -> UnadjustedEffect:
    changes = AverageChanges.build(effects.population, source)
    adjusted, error_message = effects.inference.estimate(changes), ""
    try:
        alone = fit_unadjusted(effects, source)
        unadjusted = alone.inference.estimate(AverageChanges.build(alone.population, source))
    except ReportError as error:
        unadjusted, error_message = adjusted.scale_by(np.nan), error.message
    if source in effects.absorbed_variables:
        adjusted = adjusted.scale_by(np.nan)
    levels, reference = changes.compared_levels, changes.reference
    return UnadjustedEffect(changes.source, levels, reference, unadjusted, adjusted, error_message)
