"""Serialisation of effects for the results JSON."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.cycles import estimate_cyclic_effects
from reportgen.analysis.effects.difference_in_differences import (
    DifferenceInDifferences,
    estimate_differences_in_differences,
    get_baseline,
)
from reportgen.analysis.effects.engine import Effects, LevelEffects
from reportgen.analysis.effects.johnson_neyman import compute_johnson_neyman
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import (
    Interval,
    transform_differences,
    transform_log_ratios,
    transform_means,
)
from reportgen.analysis.effects.three_way import compute_three_way_effects
from reportgen.analysis.effects.turning_points import find_turning_points
from reportgen.analysis.records import Json, build_records, get_estimate_columns, serialize_test
from reportgen.diagnostics.effect_sizes import compute_partial_eta_squared
from reportgen.inference.estimates import EstimateTable
from reportgen.models.scale import EffectScale


def serialize_effects(effects: Effects) -> Json:
    """Return the tests, means, contrasts, slopes and derived results of `effects` as JSON."""
    return {
        "variables": [
            {"name": name, **serialize_test(test)} for name, test in effects.drop_tests.items()
        ],
        "effect_tests": [
            {
                "variables": names,
                **serialize_test(test),
                "partial_eta_squared": compute_partial_eta_squared(effects.inference, test),
            }
            for names, test in effects.effect_tests.items()
        ],
        "means": serialize_means(effects),
        "contrasts": serialize_contrasts(effects),
        "slopes": serialize_slopes(effects),
        "three_way_effects": _serialize_three_way_effects(effects),
        **(
            {}
            if not effects.model.scale.has_link
            else {"marginal_effects": _serialize_marginal_effects(effects)}
        ),
        "johnson_neyman": [
            {"variable": j.variable.name, "moderator": j.moderator.name, "bounds": j.bounds}
            for j in compute_johnson_neyman(effects)
        ],
        "cycles": _serialize_cycles(effects),
        "turning_points": [
            {"variable": name, "value": effects.predictors[name].serialize_value(point.value)}
            | {"kind": "maximum" if point.is_maximum else "minimum"}
            for name, points in find_turning_points(effects).items()
            for point in points
        ],
    }


def serialize_means(effects: Effects) -> list[Json]:
    """Return a JSON record for each adjusted mean in `effects`."""
    rows = []
    for name, level_effects in _iter_level_effects(effects) if effects.has_means else ():
        columns = get_estimate_columns(level_effects.means)
        if effects.scale.inverse:
            transformed = transform_means(effects.scale, level_effects.means)
            columns |= {"response": transformed.estimate, "response_low": transformed.low}
            columns |= {"response_high": transformed.high}
        rows += build_records(
            variable=name,
            level=level_effects.levels,
            at=_serialize_moderator_value(level_effects.moderator, level_effects.moderator_value),
            **columns,
        )
    return rows


def serialize_contrasts(effects: Effects) -> list[Json]:
    """Return a JSON record for each pairwise contrast and discontinuity in `effects`."""
    discontinuities = [
        (discontinuity.cut.name, discontinuity.effects) for discontinuity in effects.discontinuities
    ]
    return [
        record
        for name, level_effects in [*_iter_level_effects(effects), *discontinuities]
        for record in _serialize_level_contrasts(
            effects,
            name,
            level_effects,
            _serialize_moderator_value(level_effects.moderator, level_effects.moderator_value),
        )
    ]


def _serialize_level_contrasts(
    effects: Effects, name: str, level_effects: LevelEffects, at: Json | None
) -> list[Json]:
    columns = get_estimate_columns(level_effects.contrasts)
    levels = np.array(level_effects.levels, object)
    if (d := effects.compute_cohens_d(level_effects.contrasts)) is not None:
        columns["cohens_d"] = d
    if effects.scale.to_natural_log:
        columns |= _get_ratio_columns(transform_differences(effects.scale, level_effects.contrasts))
    pairs = {
        "level": levels[level_effects.level_indices],
        "versus": levels[level_effects.versus_indices],
    }
    return build_records(variable=name, **pairs, at=at, **columns)


def _serialize_three_way_effects(effects: Effects) -> list[Json]:
    rows = []
    for three_way in compute_three_way_effects(effects):
        name = three_way.focal_predictor.name
        for level_effects, at in zip(
            three_way.level_effects, three_way.serialized_cells, strict=False
        ):
            rows += _serialize_level_contrasts(effects, name, level_effects, at)
        if not three_way.level_effects:
            rows += build_records(
                variable=name,
                at=three_way.serialized_cells,
                **get_estimate_columns(three_way.slopes),
            )
    return rows


def serialize_slopes(effects: Effects) -> list[Json]:
    """Return a JSON record for each overall and simple slope in `effects`."""
    rows = []
    for name, slopes in ((n, s) for n in effects.slopes for s in effects.list_reported_slopes(n)):
        moderator = slopes.moderator
        at = moderator and [
            _serialize_moderator_value(moderator, value) for value in moderator.typical_values
        ]
        rows += build_records(variable=name, at=at, **get_estimate_columns(slopes.estimates))
    return rows


def serialize_differences_in_differences(effects: Effects) -> list[Json]:
    """Return a JSON record for each difference in differences in `effects`."""

    def serialize_point(did: DifferenceInDifferences, values: Sequence[float]) -> Json:
        return {p.name: p.serialize_value(v) for p, v in zip(did.predictors, values, strict=True)}

    return [
        record | {"versus": serialize_point(did, list(map(get_baseline, did.predictors)))}
        for did in estimate_differences_in_differences(effects)
        for record in build_records(
            at=[serialize_point(did, values) for values in did.values],
            **get_estimate_columns(did.estimates),
        )
    ]


def _serialize_cycles(effects: Effects) -> list[Json]:
    return [
        {
            "variable": name,
            "period": cycle.period,
            "test": serialize_test(cycle.test),
            "peak": effect.predictor.serialize_value(cycle.peak),
            "trough": effect.predictor.serialize_value(cycle.trough),
            "swing": build_records(**get_estimate_columns(cycle.swing))[0],
            "trend": build_records(**get_estimate_columns(effect.trend))[0]
            if effect.trend and cycle is effect.cycles[0]
            else None,
        }
        for name, effect in estimate_cyclic_effects(effects).items()
        for cycle in effect.cycles
    ]


def _serialize_marginal_effects(effects: Effects) -> list[Json]:
    rows = []
    for effect in effects.marginal_effects:
        columns = get_estimate_columns(effect.estimates)
        if effect.log_ratio:
            columns |= _get_ratio_columns(transform_log_ratios(effect.log_ratio))
        rows += build_records(
            variable=effect.predictor.name, level=effect.level, versus=effect.versus, **columns
        )
    return rows


def get_difference_columns(scale: EffectScale, estimates: EstimateTable) -> Json:
    """Return the arrays of `estimates` under their JSON keys, with ratios if `scale` has them."""
    columns: Json = get_estimate_columns(estimates)
    if scale.to_natural_log:
        columns |= _get_ratio_columns(transform_differences(scale, estimates))
    return columns


def _get_ratio_columns(ratios: Interval) -> Json:
    return {"ratio": ratios.estimate, "ratio_low": ratios.low, "ratio_high": ratios.high}


def _iter_level_effects(effects: Effects) -> Iterator[tuple[str, LevelEffects]]:
    return (
        (name, level_effects)
        for name, factor_effects in effects.level_effects.items()
        for level_effects in factor_effects
    )


def _serialize_moderator_value(moderator: Predictor | None, value: float) -> Json | None:
    return {moderator.name: moderator.serialize_value(value)} if moderator else None
