"""Signs that a generalised linear model is not the one that was intended."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.formatting import format_count, format_significant
from reportgen.formula.design import Design
from reportgen.models.base import FittedModel
from reportgen.models.glm.base import HasDeviance
from reportgen.models.glm.links import LOG
from reportgen.models.response_types import has_binary_response


def iter_weight_warnings(model: FittedModel) -> Iterator[tuple[str, str]]:
    """Yield the identifier and text of each warning about the weights or errors of `model`."""
    design = model.design
    cov_type, response_type = model.options.cov_type, model.family.response_type
    # With an estimated dispersion, weights are precisions, whose scale does not matter.
    weights = design.weights if response_type.is_discrete else None
    is_resampled = model.options.survey or model.options.bootstrap
    if cov_type.is_default and not is_resampled and response_type.needs_robust_errors(design):
        yield (
            "fractional_response",
            "The response is fractional or very large, so it is modelled as an amount, with robust "
            "standard errors. If it is a count over an exposure, model the count, with "
            "offset(log(exposure)); if not, set standard_errors to HC1.",
        )
    if weights is not None and not cov_type.is_robust:
        total_weight = format_significant(float(weights.sum()), 3)
        yield (
            "weights_as_frequencies",
            "The tests and intervals take each weight as that many copies of its row "
            f"({total_weight} in all). Give counts as frequencies instead; for sampling weights, "
            "set standard_errors to HC1.",
        )
    elif weights is not None and cov_type.is_default and (weights == weights.round()).all():
        yield (
            "whole_number_weights",
            "The weights are taken as sampling weights, with HC1 standard errors, although they "
            "are whole numbers. If they count rows, give them as frequencies instead; if not, set "
            "standard_errors to HC1.",
        )


def iter_glm_warnings(model: HasDeviance) -> Iterator[tuple[str, str]]:
    """Yield the identifier and text of each warning about the weights, offset or fit of `model`."""
    design = model.design
    yield from iter_weight_warnings(model)
    if model.likelihood.link != LOG:
        return
    if name := _find_unlogged_exposure(design):
        yield (
            "unlogged_exposure",
            f"The offset is added to the log of the mean, and log({name}) suits the response far "
            f"better than {name}. If it is an exposure, write offset(log({name})).",
        )
    if design.offset is None and has_binary_response(design):
        exceeds_one = (model.fitted > 1 + 1e-6) & design.sample.first_occurrence_mask
        if row_count := int(exceeds_one.sum()):
            yield (
                "risk_above_one",
                f"The fitted risk passes 100% in {format_count(row_count, 'row')}, as a Poisson "
                "model allows. Rely on its ratios, and not on the risks themselves.",
            )


def _find_unlogged_exposure(design: Design) -> str | None:
    """Return the offset's column if its logarithm would halve the deviance of a constant rate."""
    offsets, y = design.formula.offsets, design.y
    if design.offset is None or len(offsets) > 1 or design.offset.min() <= 0:
        return None

    def compute_deviance(offset: FloatArray) -> float:
        log_means = special.log_softmax(offset) + np.log(y.sum())
        return float(2 * np.sum(special.xlogy(y, y) - y * log_means))

    logged_deviance = compute_deviance(np.log(design.offset))
    log_fits_better = 2 * logged_deviance < compute_deviance(design.offset) - len(y)
    return offsets[0].formula_text if log_fits_better and offsets[0].expression.column else None
