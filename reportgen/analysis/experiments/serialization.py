"""Serialisation of a designed experiment's coded coefficients for the results JSON."""

import numpy as np

from reportgen.analysis.experiments.coded_model import CodedModel
from reportgen.analysis.records import Json, build_records, get_estimate_columns
from reportgen.formula.coding import ModelColumn


def serialize_coded_model(coded: CodedModel) -> Json:
    """Return the "coded_coefficients" key for `coded`, and the method of its standard errors."""
    names = ["Intercept", *(ModelColumn(0, column.parts).name for column in coded.columns)]
    records = build_records(
        name=np.array(names, object),
        **get_estimate_columns(coded.coefficients),
        vif=np.append(np.nan, coded.vif),
    )
    return {"coded_coefficients": records, "pseudo_standard_error": coded.pseudo_standard_error}
