"""Serialisation of the variables' importance for the results JSON."""

from reportgen.analysis.importance.relative_importance import Importance
from reportgen.analysis.records import Json


def serialize_importance(importance: Importance) -> Json:
    """Return the "importance" key, with a record for each variable of `importance`."""
    rows = zip(importance.variables, importance.r_squared, importance.shares, strict=True)
    return {
        "importance": [
            {"variable": name, "r_squared": r_squared, "share": share}
            for name, r_squared, share in rows
        ]
    }
