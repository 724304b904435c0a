"""Serialisation of unadjusted effects for the results JSON."""

from collections.abc import Sequence

from reportgen.analysis.effects.serialization import get_difference_columns
from reportgen.analysis.records import Json, build_records
from reportgen.analysis.unadjusted.estimation import UnadjustedEffect
from reportgen.models.scale import EffectScale


def serialize_unadjusted(effects: Sequence[UnadjustedEffect], scale: EffectScale) -> Json:
    """Return the "unadjusted" key, with any ratios of `scale`, unless `effects` is empty."""
    records = [
        record
        for effect in effects
        for record in build_records(
            variable=effect.source.name,
            level=effect.levels,
            versus=effect.reference,
            **get_difference_columns(scale, effect.unadjusted),
        )
    ]
    return {"unadjusted": records} if records else {}
