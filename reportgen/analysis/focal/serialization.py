"""Serialisation of the focal predictor's effect for the results JSON."""

from reportgen.analysis.focal.effect_modification import run_modification_tests
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.analysis.records import Json, build_records, get_estimate_columns, serialize_test
from reportgen.inference.estimates import EstimateTable


def serialize_focal_effect(focal: FocalEffect | None) -> Json:
    """Return the "focal_effect" key for `focal`, or an empty dict for None."""
    if focal is None:
        return {}
    result: Json = {"variable": focal.predictor.name}
    if focal.has_changes:
        result |= _serialize_changes(focal)
    result["modification_tests"] = [
        {
            "covariate": t.covariate,
            **serialize_test(t.test),
            "adjusted_p_value": t.adjusted_p_value,
            "confirmed": t.is_confirmed,
        }
        for t in run_modification_tests(focal.effects)
    ]
    return {"focal_effect": result}


def _serialize_changes(focal: FocalEffect) -> Json:
    result: Json = {}
    levels = list(map(focal.predictor.serialize_value, focal.level_values))
    level_indices, versus_indices = focal.pairs
    pair_labels: Json = {"level": [levels[i] for i in level_indices]}
    pair_labels["versus"] = [levels[i] for i in versus_indices]
    labels = pair_labels
    if focal.has_levels:
        observed = focal.observed
        result["levels"] = build_records(
            level=levels,
            n=observed.row_counts,
            trials=observed.trial_counts,
            events=observed.event_counts,
            observed_mean=observed.means,
        )
    else:
        key = "multiplier" if focal.increment.is_multiplicative else "increment"
        labels = {key: [focal.increment.size]}
    tables: dict[str, EstimateTable | None] = {"crude": focal.crude, "adjusted": focal.adjusted}
    for key, table in tables.items():
        result[key] = build_records(**labels, **get_estimate_columns(table)) if table else []
    if comparisons := focal.mean_comparisons:
        for key, table in zip(("mean_differences", "log_mean_ratios"), comparisons, strict=True):
            result[key] = build_records(**pair_labels, **get_estimate_columns(table))
    return result
