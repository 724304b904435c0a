"""Serialisation of hypothesis tests for the results JSON."""

from collections.abc import Sequence

from reportgen.analysis.records import Json, build_records, get_estimate_columns
from reportgen.inference.estimates import EstimateTable


def serialize_hypotheses(estimates: EstimateTable | None, hypotheses: Sequence[str]) -> Json:
    """Return the "hypotheses" key, unless `estimates` is None. `hypotheses` labels its rows."""
    if estimates is None:
        return {}
    return {"hypotheses": build_records(hypothesis=hypotheses, **get_estimate_columns(estimates))}
