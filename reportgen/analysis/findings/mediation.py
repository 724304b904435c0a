"""The finding that answers a mediation analysis."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from reportgen.analysis.mediation.estimation import MediatedEffect, Mediation

EffectKind = Literal["indirect", "index", "total_indirect", "direct", "total"]
_MAX_QUOTED_EFFECTS = 14


@immutable
class QuotedEffects:
    """The values of one effect, which are several if it is moderated."""

    kind: EffectKind
    effects: Sequence["MediatedEffect"]


@immutable
class MediationAnswer(Finding):
    """The indirect, direct and total effects of the focal predictor.

    Attributes:
        quoted: The effects that the text states, for each compared level of the focal predictor.
        unquoted_significant: If the indirect effects are too many to quote, one for each path on
            which any is significant; otherwise None.
    """

    mediation: "Mediation"
    focal_name: str
    quoted: dict[str | None, list[QuotedEffects]]
    unquoted_significant: Sequence["MediatedEffect"] | None

    kind = "mediation"

    @property
    def variables(self) -> Sequence[str]:
        return (self.focal_name,)


def find_mediation(analysis: Analysis) -> Iterator[Finding]:
    """Yield the effects through the mediators of `analysis`, if it has any."""
    if (mediation := analysis.mediation) is None:
        return
    groups = []
    for effects in _group_effects(mediation.indirect):
        first = effects[0]
        indices = [
            index
            for index in mediation.moderation_index
            if (index.through, index.level) == (first.through, first.level)
        ]
        groups.append(QuotedEffects("indirect", effects))
        groups += [QuotedEffects("index", group) for group in _group_effects(indices)]
    summaries: dict[EffectKind, list[MediatedEffect]] = {"direct": mediation.direct}
    if not mediation.moderators:
        summaries["total"] = mediation.total
        if len(mediation.paths) > 1:
            summaries = {"total_indirect": mediation.total_indirect, **summaries}
    totals = [QuotedEffects(k, group) for k, v in summaries.items() for group in _group_effects(v)]
    significant = None
    if _count_effects([*groups, *totals]) > _MAX_QUOTED_EFFECTS:
        significant = [
            *{e.through: e for e in mediation.indirect if e.estimates.significant[0]}.values()
        ]
        groups, totals = [], totals if _count_effects(totals) <= _MAX_QUOTED_EFFECTS else []
    quoted: dict[str | None, list[QuotedEffects]] = {}
    for group in (*groups, *totals):
        quoted.setdefault(group.effects[0].level, []).append(group)
    yield MediationAnswer(mediation, analysis.options.focal_predictor or "", quoted, significant)


def _group_effects(effects: Sequence["MediatedEffect"]) -> list[list["MediatedEffect"]]:
    """Group consecutive `effects` that differ only in the values at which they are given."""
    groups = groupby(
        effects, lambda e: (e.through, e.level, e.moderator and e.moderator.name, e.moderator_level)
    )
    return [list(group) for _, group in groups]


def _count_effects(groups: Sequence[QuotedEffects]) -> int:
    return sum(len(group.effects) for group in groups)
