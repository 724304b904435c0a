"""Serialisation of the first stage and the tests of the instruments, for the results JSON."""

import numpy as np

from reportgen.analysis.records import Json, build_records, get_estimate_columns, serialize_test
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.instruments import InstrumentTests
from reportgen.inference.base import Inference


def serialize_instruments(diagnostics: Diagnostics) -> Json:
    """Return the "instruments" key for the model of `diagnostics`, if it has any."""
    if (tests := diagnostics.find(InstrumentTests)) is None:
        return {}
    names, conditional_tests = tests.model.parameters.names, tests.conditional_tests
    robust_test = tests.robust_overidentification
    return {
        "instruments": {
            "first_stage": [
                {
                    "variable": names[stage.index],
                    **serialize_test(stage.test),
                    "conditional": serialize_test(conditional_tests[i])
                    if conditional_tests
                    else None,
                    "coefficients": _serialize_coefficients(stage.inference),
                }
                for i, stage in enumerate(tests.first_stages)
            ],
            "least_squares": _serialize_coefficients(tests.least_squares),
            "wu_hausman": serialize_test(tests.wu_hausman),
            "sargan": tests.sargan and serialize_test(tests.sargan),
            "robust_overidentification": robust_test and serialize_test(robust_test),
            "anderson_rubin": _serialize_anderson_rubin(tests),
        }
    }


def _serialize_coefficients(inference: Inference) -> list[Json]:
    columns = get_estimate_columns(inference.coefficients)
    return build_records(name=inference.model.parameters.names, **columns)


def _serialize_anderson_rubin(tests: InstrumentTests) -> Json:
    if (result := tests.anderson_rubin) is None:
        return {"ci_low": np.nan, "ci_high": np.nan, "intervals": None}
    low, high = result.limits
    intervals = [list(interval) for interval in result.intervals]
    return {
        "ci_low": low,
        "ci_high": high,
        "intervals": intervals,
        **serialize_test(result.test(0)),
    }
