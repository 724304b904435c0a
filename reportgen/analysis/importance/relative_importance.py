"""Each variable's Shapley share of R², as Lindeman, Merenda and Gold define it."""

import numpy as np

from reportgen.analysis.importance.shapley import CrossProductGame
from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import require_capability
from reportgen.models.qr_model import HasSumsOfSquares

MAX_EXACT_VARIABLES = 20
MAX_COLUMNS = 1_200
_MIN_ORDERS, _MAX_ORDERS = 200, 4_000
_ORDER_OPERATIONS = 1e10  # the count of orders is this over the cube of the column count
_SEED = 1


@immutable
class Importance:
    """The variables from the largest share to the smallest.

    Attributes:
        r_squared: The parts of R², which is that within the absorbed effects if there are any.
        unique_r_squared: What each variable adds to all the others.
        order_count: The number of random orders of entry; None if all orders were used.
    """

    variables: tuple[str, ...]
    r_squared: FloatArray
    unique_r_squared: FloatArray
    order_count: int | None

    @property
    def total(self) -> float:
        return float(self.r_squared.sum())

    @property
    def shares(self) -> FloatArray:
        return self.r_squared / (self.total or np.nan)


def estimate_importance(fitted_model: FittedModel) -> Importance:
    """Divide the R² of `fitted_model` among its variables. A term enters with its last variable."""
    model = require_capability(fitted_model, HasSumsOfSquares, "importance")
    names = model.design.formula.predictor_columns
    if not model.design.formula.is_centred or model.parameters.mixture_terms:
        raise ReportError(
            "`importance` divides the variation about the mean, so the model needs a constant. "
            "Add the constant to the formula, or remove this key."
        )
    if model.design.width > MAX_COLUMNS:
        raise ReportError(
            f"`importance` takes at most {MAX_COLUMNS:,} coefficients, and this model has "
            f"{model.design.width:,}. Absorb a factor of many levels with |, or remove this key."
        )
    if not names:
        return Importance((), np.zeros(0), np.zeros(0), None)
    game, order_count = _build_game(model), None
    if len(names) <= MAX_EXACT_VARIABLES:
        values = game.compute_exact_values()
    else:
        affordable_count = _ORDER_OPERATIONS / len(game.products) ** 3
        order_count = int(np.clip(affordable_count, _MIN_ORDERS, _MAX_ORDERS)) // 100 * 100
        values = game.sample_values(order_count, _SEED)
    order = np.argsort(-values.round(9), kind="stable")
    variables = tuple(names[i] for i in order)
    term_groups = [model.design.formula.terms_by_column[name] for name in variables]
    effects = model.linear_map.term_effects
    unique_ss = [
        np.sum((effects @ lost) ** 2) for lost in model.linear_map.find_term_directions(term_groups)
    ]
    unique_r_squared = np.array(unique_ss) / (model.ssr + model.sse)
    return Importance(variables, np.maximum(values[order], 0), unique_r_squared, order_count)


def _build_game(model: HasSumsOfSquares) -> CrossProductGame:
    """Return the cross-products of `model`, scaled so that its total sum of squares is 1.

    Terms of the same variables always enter together. Their columns are made orthonormal, which
    keeps a polynomial well conditioned.
    """
    formula, constant = model.design.formula, model.basis.constant_columns
    columns_by_variables: dict[frozenset[str], list[int]] = {}
    for term, columns in zip(formula.terms, model.design.coding.term_columns, strict=True):
        columns_by_variables.setdefault(frozenset(term.columns), []).extend(columns)
    vectors, requirements = [], []
    for variables, group in columns_by_variables.items():
        directions = model.linear_map.subspaces.find_added_directions(constant, group)
        vectors.append(directions)
        requirements += [
            [name in variables for name in formula.predictor_columns]
        ] * directions.shape[1]
    stacked = np.column_stack([*vectors, model.effects / np.sqrt(model.ssr + model.sse)])
    masks = np.array(requirements, bool).reshape(-1, len(formula.predictor_columns))
    return CrossProductGame(stacked.T @ stacked, masks)
