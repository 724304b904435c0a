"""Serialisation of subgroup effects for the results JSON."""

from collections.abc import Sequence

from reportgen.analysis.effects.serialization import get_difference_columns
from reportgen.analysis.records import Json, build_records, serialize_test
from reportgen.analysis.subgroups.estimation import Subgroup
from reportgen.models.scale import EffectScale


def serialize_subgroups(subgroups: Sequence[Subgroup], scale: EffectScale) -> Json:
    """Return the "subgroups" key, with any ratios of `scale`, unless `subgroups` is empty."""
    records = [
        {
            "name": subgroup.variable.name,
            "interaction": serialize_test(subgroup.interaction),
            "effects": _serialize_effects(subgroup, scale),
        }
        for subgroup in subgroups
    ]
    return {"subgroups": records} if records else {}


def _serialize_effects(subgroup: Subgroup, scale: EffectScale) -> list[Json]:
    return [
        record
        for group in subgroup.groups
        for record in build_records(
            group=group.name,
            n=group.row_count,
            level=subgroup.levels,
            versus=subgroup.reference,
            **get_difference_columns(scale, group.estimates),
        )
    ]
