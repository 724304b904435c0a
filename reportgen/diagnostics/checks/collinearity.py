"""The collinearity check: the largest variance inflation factor (VIF) of a main effect."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.variance_inflation import compute_gvif
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.categorical.base import HasEquations
from reportgen.models.qr_model import QRModel

HIGH_VIF = 10


@immutable
class Collinearity:
    """The VIF of each main effect, by term index."""

    vif_by_term: dict[int, float]

    name: ClassVar[str] = "collinearity"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Compute the VIFs, if the model of `diagnostics` has a basis or an implicit constant."""
        model = diagnostics.conditional.model
        if isinstance(model, QRModel):
            return cls(_compute_main_effect_vif(model))
        if isinstance(model, HasEquations):  # which all have the same columns
            model = model.get_equation(model.design.equations[0])
        is_defined = (
            model.design.formula.is_centred and not model.has_means and model.parameters.df_model
        )
        return cls(_compute_vif_from_covariance(model)) if is_defined else None

    @property
    def max_vif(self) -> float:
        return max(self.vif_by_term.values(), default=np.nan)

    @property
    def status(self) -> Status:
        if np.isnan(self.max_vif):
            return "unchecked"
        return "concern" if self.max_vif > HIGH_VIF else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: the VIFs are in the coefficient table."""
        return {}


CHECK = Collinearity


def _compute_main_effect_vif(model: QRModel) -> dict[int, float]:
    """Return the per-column VIF of each variable's first main effect in `model`, by term index.

    Higher-order terms are excluded: the correlation of x with x² or x:g is expected and harmless.
    """
    design, estimated_columns = model.design, set(model.basis.coefficient_span)
    first_terms: dict[tuple[str, ...], int] = {}
    for i in model.parameters.non_aliased_terms:
        is_estimated = not estimated_columns.isdisjoint(design.coding.term_columns[i])
        if len((term := design.formula.terms[i]).variables) == 1 and is_estimated:
            first_terms.setdefault(term.columns, i)
    terms = list(first_terms.values())
    if not terms or not design.formula.is_centred:
        return {}
    groups = [design.coding.term_columns[i] for i in terms]
    column_counts = [len(estimated_columns.intersection(group)) for group in groups]
    per_column = np.power(compute_gvif(model, groups), np.divide(1, column_counts))
    return dict(zip(terms, per_column.tolist(), strict=True))


def _compute_vif_from_covariance(model: FittedModel) -> dict[int, float]:
    """Return the same VIFs from the information about the finite coefficients of `model`."""
    parameters, terms = model.parameters, model.design.formula.terms
    finite_terms = [
        i for i in parameters.non_aliased_terms if not parameters.has_nonfinite_estimate([i])
    ]
    first_terms = {
        terms[i].columns: i for i in reversed(finite_terms) if len(terms[i].variables) == 1
    }
    groups = {i: parameters.get_indices([i]) for i in sorted(first_terms.values())}
    indices = parameters.get_indices(finite_terms)
    loadings = model.linear_map.coefficient_loadings[indices]
    # The columns of the pseudo-inverse have the information as their cross-products.
    duals = np.linalg.pinv(loadings / np.linalg.norm(loadings, axis=1, keepdims=True))
    main_indices = [index for group in groups.values() for index in group]
    duals = duals[:, [indices.index(index) for index in main_indices]]
    information = duals.T @ duals
    covariance, vif_by_term = np.linalg.pinv(information), {}
    for term, group in groups.items():
        block = np.ix_(*[np.flatnonzero(np.isin(main_indices, group))] * 2)
        log_gvif = np.linalg.slogdet(information[block] @ covariance[block]).logabsdet
        vif_by_term[term] = float(np.exp(log_gvif / len(group)))
    return vif_by_term
