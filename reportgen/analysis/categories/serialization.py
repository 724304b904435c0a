"""Serialisation of a model of categories for the results JSON."""

from collections.abc import Callable

from reportgen.analysis.categories.probabilities import (
    CategoryEffects,
    ProbabilityContrasts,
    ProbabilityGrid,
    get_category_effects,
)
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.scales import transform_log_ratios
from reportgen.analysis.effects.serialization import serialize_contrasts, serialize_slopes
from reportgen.analysis.records import Json, build_records, get_estimate_columns
from reportgen.inference.estimates import EstimateTable
from reportgen.models.categorical.base import HasThresholds


def serialize_categories(effects: Effects) -> Json:
    """Return the categories, thresholds, probabilities and classification of `effects`."""
    results = get_category_effects(effects)
    model, levels = results.model, results.model.categories.levels
    grids = [results.get_grid(predictor.name) for predictor in results.predictors]
    grids += [results.get_grid(*names) for names in results.interactions]
    entries: Json = {
        "categories": list(levels),
        "probabilities": [record for grid in grids for record in _serialize_grid(results, grid)],
        "classification": [
            record
            for level, totals in zip(levels, results.classification, strict=True)
            for record in build_records(observed=level, predicted=levels, count=totals)
        ],
    }
    if contrasts := results.focal_contrasts:
        entries["probability_differences"] = _serialize_contrasts(results, contrasts)
    if isinstance(model, HasThresholds) and results.thresholds is not None:
        columns = get_estimate_columns(results.thresholds)
        entries["thresholds"] = build_records(name=model.threshold_names, **columns)
    if model.design.equations:
        entries["reference_category"] = model.categories.reference_level
        entries["contrasts"] = _serialize_by_outcome(effects, serialize_contrasts)
        entries["slopes"] = _serialize_by_outcome(effects, serialize_slopes)
    return entries


def _serialize_by_outcome(
    effects: Effects, serialize: Callable[[Effects], list[Json]]
) -> list[Json]:
    return [
        {"outcome": outcome, **record}
        for outcome, equation in effects.equations.items()
        for record in serialize(equation)
    ]


def _get_untested_columns(estimates: EstimateTable) -> Json:
    columns = get_estimate_columns(estimates)
    del columns[f"{estimates.statistic_symbol}_value"]
    return columns


def _serialize_grid(results: CategoryEffects, grid: ProbabilityGrid) -> list[Json]:
    (predictor, *moderators), levels = grid.predictors, results.model.categories.levels
    cells = [cell for cell in grid.cells for _ in levels]
    return build_records(
        variable=predictor.name,
        level=[predictor.serialize_value(cell[0]) for cell in cells],
        at=[{p.name: p.serialize_value(cell[1]) for p in moderators} or None for cell in cells],
        outcome=levels * len(grid.cells),
        **_get_untested_columns(grid.estimates),
    )


def _serialize_contrasts(results: CategoryEffects, contrasts: ProbabilityContrasts) -> list[Json]:
    (predictor,), levels = contrasts.grid.predictors, results.model.categories.levels
    values = [predictor.serialize_value(value) for (value,) in contrasts.grid.cells]
    ratios = transform_log_ratios(contrasts.log_ratios)
    return build_records(
        variable=predictor.name,
        level=[values[i] for i, _ in contrasts.pairs for _ in levels],
        versus=[values[j] for _, j in contrasts.pairs for _ in levels],
        outcome=levels * len(contrasts.pairs),
        **get_estimate_columns(contrasts.differences),
        ratio=ratios.estimate,
        ratio_low=ratios.low,
        ratio_high=ratios.high,
    )
