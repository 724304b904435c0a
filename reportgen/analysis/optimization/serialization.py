"""Serialisation of the best settings for the results JSON."""

from dataclasses import asdict

from reportgen.analysis.optimization.optimum import Optimum
from reportgen.analysis.records import Json


def serialize_optimum(optimum: Optimum) -> Json:
    """Return the "optimum" key for `optimum`."""
    responses = []
    rows = zip(optimum.space.surfaces, optimum.values, optimum.scores, strict=True)
    for surface, values, score in rows:
        mean, observation = values.predicted.mean, values.predicted.observation
        responses.append(
            {
                "name": surface.name,
                "fit": mean.estimate[0],
                "ci_low": mean.low[0],
                "ci_high": mean.high[0],
                "pi_low": observation and observation.low[0],
                "pi_high": observation and observation.high[0],
                "desirability": score,
            }
        )
    stationary_point = optimum.stationary_point
    return {
        "optimum": {
            "settings": {p.name: p.serialize_value(value) for p, value in optimum.settings},
            "desirability": optimum.desirability,
            "responses": responses,
            "stationary_point": stationary_point and asdict(stationary_point),
        }
    }
