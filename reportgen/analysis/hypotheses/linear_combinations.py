"""Estimation of hypotheses as linear combinations of the coefficients."""

from collections.abc import Sequence

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.formula.hypothesis import parse_hypothesis
from reportgen.inference.base import Inference
from reportgen.inference.estimands import CoefficientCombinations
from reportgen.inference.estimates import EstimateTable
from reportgen.models.base import FittedModel


def estimate_hypotheses(
    inference: Inference, full_design: Design, hypotheses: Sequence[str]
) -> EstimateTable:
    """Estimate the left side minus the right side of each of `hypotheses` by `inference`.

    They are parsed against `full_design`, which includes any terms that selection removed.
    """
    model, rows, offsets = inference.model, [], []
    for i, text in enumerate(hypotheses):
        with attach_config_key("hypotheses", i):
            weights, offset = _parse_weights(text, model, full_design)
            _check_estimable(model, weights)
        rows.append(weights)
        offsets.append(offset)
    return inference.estimate(CoefficientCombinations(np.array(rows), np.array(offsets)))


def _parse_weights(text: str, model: FittedModel, full_design: Design) -> tuple[FloatArray, float]:
    """Return the weight in `text` of each coefficient of `model`, and the constant offset."""
    names, full_names = model.design.coefficient_names, full_design.coefficient_names
    weights, offset = parse_hypothesis(text, full_design)
    named_weights = zip(full_names, weights, strict=True)
    if removed := [name for name, weight in named_weights if weight and name not in names]:
        raise ReportError(
            f"selection left {format_list(removed)} out of the model, so it cannot be tested. "
            "List its term under `keep`."
        )
    return weights[[full_names.index(name) for name in names]], offset


def _check_estimable(model: FittedModel, weights: FloatArray) -> None:
    names = model.design.coefficient_names
    if nonfinite := [names[i] for i in model.parameters.nonfinite_indices if weights[i]]:
        raise ReportError(
            f"{format_list(nonfinite)} has no finite estimate to test, because some rows are "
            "predicted perfectly. Remove this hypothesis."
        )
    if aliased := [names[i] for i in model.parameters.aliased_indices if weights[i]]:
        raise ReportError(
            f"{format_list(aliased)} is aliased, so it has no estimate to test. "
            "Remove this hypothesis, or the term that it is collinear with."
        )
