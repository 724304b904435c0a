"""The marginal likelihood of a design, and its maximum with an adequate number of points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.random_design import RandomDesign
from reportgen.models.glmm.estimation import DEFAULT_POINT_COUNT, MarginalLikelihood
from reportgen.models.glmm.integration import RandomBlock
from reportgen.models.minimization import ConvergenceError, Minimum

MAX_POINT_COUNT = 120
_MAX_QUADRATURE_ERROR = 0.2  # standard errors by which more points may move the estimates


def choose_point_count(design: Design, configured: int | None) -> int:
    """Return the number of quadrature points for `design`, given the `configured` one or None."""
    first, *others = design.formula.random
    if not others and not first.terms:
        return configured or DEFAULT_POINT_COUNT
    if configured and configured > 1:
        raise ReportError(
            "quadrature needs a model whose only random effect is one intercept. Any other "
            "structure uses the Laplace approximation. Remove this key.",
            key=("quadrature",),
        )
    return 1


def build_block(random: RandomDesign, row_mask: BoolArray) -> tuple[RandomBlock, FloatArray]:
    """Return the block of `random` on the rows in `row_mask`, and the matrix T that scales it.

    The block's columns are the term's times T, and have a mean square of 1. They are also made
    orthogonal, unless the effects are uncorrelated.
    """
    columns = random.columns[row_mask]
    norms = np.linalg.norm(columns, axis=0)
    triangle = np.linalg.qr(columns).R
    if len(triangle) < len(norms) or (np.abs(triangle.diagonal()) <= 1e-11 * norms).any():
        raise ReportError(
            f"the effects of {random.term.text} are linearly dependent in the fitted rows, so "
            "their variances cannot be estimated. Remove the slope that does not vary."
        )
    if random.term.is_correlated:
        triangle *= np.sign(triangle.diagonal())[:, None]
    else:
        triangle = np.diag(norms)
    transform = np.linalg.inv(triangle) * np.sqrt(len(columns))
    scaled = np.ascontiguousarray((columns @ transform).T)
    block = RandomBlock(
        random.codes[row_mask], random.level_count, scaled, random.term.is_correlated
    )
    return block, np.asarray(transform)


def maximize_marginal_likelihood(
    likelihood: MarginalLikelihood, start: FloatArray, may_add_points: bool
) -> tuple[MarginalLikelihood, Minimum]:
    """Maximise `likelihood` from `start`, or raise a ConvergenceError.

    If `may_add_points`, the number of points doubles until that no longer moves the estimates.
    Return the likelihood with the final number of points, and its maximum.
    """
    minimum = likelihood.maximize(start)
    while may_add_points and likelihood.point_count > 1:
        refined = replace(likelihood, point_count=2 * likelihood.point_count)
        gradient = refined.evaluate(minimum.point)[1]
        if gradient @ minimum.covariance @ gradient < _MAX_QUADRATURE_ERROR**2:
            break
        if refined.point_count > MAX_POINT_COUNT:
            raise ConvergenceError(minimum.point)
        likelihood, minimum = refined, refined.maximize(minimum.point)
    return likelihood, minimum


def validate_binary_groups(design: Design, row_mask: BoolArray) -> None:
    """Raise a ReportError if no group of a random intercept of `design` has both outcomes.

    Only the rows in `row_mask` count. The variance is then infinite or, with one trial for each
    group, not identified.
    """
    response, y = design.formula.response.name, design.y_per_trial[row_mask]
    for random in design.random:
        codes = random.codes[row_mask]
        has_both = (np.bincount(codes, y) > 0) & (np.bincount(codes, 1 - y) > 0)
        if has_both.any() or not random.term.intercept:
            continue
        if random.level_count == design.sample.distinct_row_count == len(design):
            raise ReportError(
                f"each {random.group_name} has one row, with one outcome, so the variance between "
                f"them cannot be estimated. Remove {random.term.text}."
            )
        raise ReportError(
            f"{response} never varies within a {random.group_name}, so the groups predict it "
            f"perfectly (complete separation), and the variance of {random.term.text} has no "
            f"finite estimate. Fit one row for each {random.group_name}, without that term."
        )


def build_convergence_error(terms: Sequence[str]) -> ReportError:
    """Return the error for a model with the random `terms` whose likelihood has no maximum."""
    return ReportError(
        "the mixed model does not converge, so there is nothing to report. The usual causes are "
        "predictors that separate the outcomes perfectly within each group, an offset that lacks "
        f"its log(), and more random effects than the data support. Check those, or simplify "
        f"{' + '.join(terms)}."
    )
