"""Serialisation of notices for the results JSON."""

from reportgen.analysis.core import Analysis
from reportgen.analysis.notices.general import collect_notices
from reportgen.analysis.records import Json


def serialize_notices(analysis: Analysis) -> Json:
    """Return the "notices" key, with every notice of `analysis`."""
    return {"notices": [{"message": message} for message in collect_notices(analysis)]}
