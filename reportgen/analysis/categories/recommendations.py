"""The remedy for odds that are not proportional."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.config.schema import Config
from reportgen.diagnostics.checks.proportional_odds import ProportionalOdds


def recommend_unordered_family(effects: Effects, _: Config) -> Iterator[Recommendation]:
    """Yield the alternative to the family of `effects`, if the check was able to fit it."""
    model, result = effects.model, effects.diagnostics.get(ProportionalOdds)
    if np.isfinite(result.check.effect_size):
        for name in model.family.propose_alternatives(model.design, [result.name]):
            yield Recommendation("family", name)
