"""Serialisation of a report's inputs for the results JSON."""

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.records import Json
from reportgen.formula.sample import Sample


def serialize_inputs(inputs: Inputs, sample: Sample) -> Json:
    """Return the "alpha" and "data" keys for `inputs`, of which `sample` holds the fitted rows."""
    dataset = inputs.dataset
    return {
        "alpha": inputs.config.alpha,
        "data": {
            "name": dataset.name,
            "group": inputs.group,
            "rows_read": len(dataset),
            "rows_used": sample.distinct_row_count,
            "sha256": dataset.sha256,
        },
    }
