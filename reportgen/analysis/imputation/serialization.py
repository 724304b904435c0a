"""Serialisation of the imputations for the results JSON."""

from reportgen.analysis.imputation.complete_cases import CompleteCaseFit
from reportgen.analysis.imputation.completion import Imputation
from reportgen.analysis.model_serialization import serialize_model
from reportgen.analysis.records import Json


def serialize_imputation(imputation: Imputation, complete_cases: CompleteCaseFit | None) -> Json:
    """Return the "imputation" key for `imputation`, with the model of `complete_cases`."""
    chain = imputation.chain
    columns = [
        {"name": name, "missing": draws.shape[1], "method": chain.methods[name]}
        for name, draws in chain.draws.items()
    ]
    patterns = [{"missing": list(p.names), "n": p.row_count} for p in imputation.patterns]
    return {
        "imputation": {
            "count": imputation.count,
            "columns": columns,
            "patterns": patterns,
            "burn_in": chain.burn_in,
            "spacing": chain.spacing,
            "is_stationary": chain.is_stationary,
            "checked_data_set": 1,  # the one that the assumption checks are of
            "complete_case": complete_cases and serialize_model(complete_cases.effects),
        }
    }
