"""Whether one model is a special case of another, and the test of what the larger one adds."""

import numpy as np

from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.inference.likelihood_ratio import compute_deviance_test
from reportgen.inference.random_term_tests import compare_random_structures, has_same_random_terms
from reportgen.inference.wald import WaldInference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasLikelihood
from reportgen.models.glm.base import HasDeviance
from reportgen.models.qr_model import QRModel


def compare_nested_models(
    inference: Inference, reduced: FittedModel, companion: int = -1
) -> JointTest | None:
    """Test the model of `inference` against `reduced`; None unless it contains that model.

    The larger model was fitted with the design of `reduced` as its companion at the index
    `companion`. The test is by likelihood ratio where both have a likelihood and the errors are
    classical, and is otherwise Wald's, which for least squares is the usual F test.
    """
    full = inference.model
    y, reduced_y = full.design.y_minus_offset, reduced.design.y_minus_offset
    if not np.allclose(y, reduced_y, rtol=1e-14, atol=0):
        return None
    if get_instrument_keys(full) != get_instrument_keys(reduced):
        return None
    if not has_same_random_terms(full.design, reduced.design):
        return compare_random_structures(full, reduced)
    if not get_absorbed_keys(reduced) <= get_absorbed_keys(full):
        return None
    if not (
        isinstance(inference, WaldInference)
        and isinstance(full, QRModel)
        and isinstance(reduced, QRModel)
    ):
        return _test_added_terms(inference, reduced)
    offset = full.span_basis.companion_offsets[companion]
    columns = [column + offset for column in reduced.span_basis.span.columns if column]
    if reduced.span_basis.has_constant and not full.parameters.absorbed_rank:
        columns.insert(0, 0)
    if not full.span_basis.contains_columns(columns):
        return None
    if get_absorbed_keys(reduced) < get_absorbed_keys(full):
        return _test_likelihood_ratio(inference, reduced) or _test_absorbed_effects(
            inference, reduced
        )
    return _test_likelihood_ratio(inference, reduced) or _test_subspace(
        inference, full, reduced, columns
    )


def get_instrument_keys(model: FittedModel) -> tuple[frozenset[str], set[frozenset[str]]]:
    """Return the endogenous columns of `model`, and the variable keys of each instrument."""
    formula = model.design.formula
    return formula.endogenous_columns, {term.keys for term in formula.instruments}


def get_absorbed_keys(model: FittedModel) -> set[frozenset[str]]:
    """Return the variable keys of each absorbed term of `model`."""
    return {term.keys for term in model.design.formula.absorbed}


def _test_added_terms(inference: Inference, reduced: FittedModel) -> JointTest | None:
    """Judge nesting by the formulas' terms, for a model that has no basis to judge it by."""
    formula, reduced_formula = inference.model.design.formula, reduced.design.formula
    keys = [term.keys for term in formula.terms]
    reduced_keys = {term.keys for term in reduced_formula.terms}
    has_same_effects = get_absorbed_keys(inference.model) == get_absorbed_keys(reduced)
    if (
        formula.intercept != reduced_formula.intercept
        or not has_same_effects
        or not reduced_keys <= set(keys)
    ):
        return None
    added_terms = [i for i, term_keys in enumerate(keys) if term_keys not in reduced_keys]
    return _test_likelihood_ratio(inference, reduced) or inference.test_terms([added_terms])[0]


def _test_likelihood_ratio(inference: Inference, reduced: FittedModel) -> JointTest | None:
    full = inference.model
    if not (isinstance(full, HasLikelihood) and isinstance(reduced, HasLikelihood)):
        return None
    if inference.traits.covariance_name:
        return None
    df = reduced.df_residual - full.df_residual
    if isinstance(full, HasDeviance) and isinstance(reduced, HasDeviance) and full.test_df:
        return compute_deviance_test(full, df, max(reduced.deviance - full.deviance, 0.0))
    increase = max(2 * (full.log_likelihood - reduced.log_likelihood), 0.0)
    return JointTest(df, None, increase if df else np.nan, increase)


def _test_subspace(
    inference: WaldInference, full: QRModel, reduced: QRModel, columns: list[int]
) -> JointTest:
    """Test the directions of `full` that the `columns` of `reduced` do not span."""
    df, linear_map = reduced.df_residual - full.df_residual, full.linear_map
    space = (
        linear_map.subspaces if reduced.parameters.has_constant else linear_map.uncentred_subspaces
    )
    if full.parameters.nonfinite_indices:
        reduced_span = space.compute_span(columns).q
    else:
        reduced_span = space.coordinates[:, columns]
    directions = np.linalg.qr(reduced_span, mode="complete").Q[:, reduced_span.shape[1] :]
    if directions.shape[1] != df:  # separation left some of the added terms with no estimate
        return JointTest(df, inference.covariance.df)
    return inference.covariance.test(directions, space.effects)


def _test_absorbed_effects(inference: WaldInference, reduced: FittedModel) -> JointTest:
    """Absorbed effects have no covariance, so there is no robust test of them."""
    full = inference.model
    df = reduced.df_residual - full.df_residual
    reduced_sse, full_sse = (model.dispersion * model.df_residual for model in (reduced, full))
    increase = max(reduced_sse - full_sse, 0.0)
    wald = np.nan if inference.traits.covariance_name or df < 1 else increase / full.dispersion
    return JointTest.from_wald(max(df, 0), inference.covariance.df, wald, increase)
