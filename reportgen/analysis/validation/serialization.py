"""Serialisation of validation metrics for the results JSON."""

from typing import TYPE_CHECKING

from reportgen.analysis.records import Json

if TYPE_CHECKING:
    from reportgen.analysis.validation.base import Validation


def serialize_validation(validation: "Validation | None") -> Json:
    """Return the "validation" key, unless `validation` is None."""
    return {} if validation is None else {"validation": validation.metrics}
