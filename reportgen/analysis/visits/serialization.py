"""Serialisation of the visits of a repeated-measures design for the results JSON."""

from typing import TYPE_CHECKING

from reportgen.analysis.records import Json, build_records, get_estimate_columns

if TYPE_CHECKING:
    from reportgen.analysis.visits.visit_effects import VisitEffects


def serialize_visits(visit_effects: "VisitEffects | None") -> Json:
    """Serialise the counts, means and differences of `visit_effects`, with a record for each."""
    if visit_effects is None:
        return {}
    arm, means, differences = visit_effects.arm, [], []
    levels = [arm.serialize_value(value) if arm else None for value in visit_effects.arm_values]
    for time, visit in zip(visit_effects.schedule.times, visit_effects.visits, strict=True):
        shared = {"time": time, "variable": arm and arm.name}
        means += build_records(
            **shared,
            level=levels,
            n=visit.counts,
            observed_mean=visit.observed_means,
            **get_estimate_columns(visit.means),
        )
        if pairs := visit.differences:
            differences += build_records(
                **shared,
                level=[levels[i] for i in pairs.level_indices],
                versus=[levels[i] for i in pairs.versus_indices],
                **get_estimate_columns(pairs.contrasts),
            )
    return {"visit_means": means, "visit_differences": differences}
