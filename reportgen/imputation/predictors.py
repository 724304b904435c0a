"""The predictors that the models of the incomplete columns share."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.formula.terms import Term

_MIN_SINGULAR_VALUE = 1e-7  # relative to the largest
_MAX_STRATA = 50  # more are matched sets, which are too small to have a coefficient each


class PredictorMatrix:
    """Standardised predictors, one in each row of `features`, with their cross-products.

    The constant and the complete columns come first. `slices` locates each incomplete column.
    """

    def __init__(self, complete: FloatArray, incomplete: Mapping[str, FloatArray]) -> None:
        self.features = np.vstack([complete, *incomplete.values()])
        self.gram = self.features @ self.features.T
        self.slices: dict[str, slice] = {}
        start = len(complete)
        for name, features in incomplete.items():
            self.slices[name] = slice(start, start + len(features))
            start += len(features)

    def list_other_features(self, name: str) -> IntArray:
        """Return the indices of the features that are not those of the column `name`."""
        feature_slice = self.slices[name]
        return np.delete(np.arange(len(self.features)), feature_slice)

    def update_rows(self, name: str, rows: IntArray, features: FloatArray) -> None:
        """Set the `features` of the column `name` in `rows`."""
        feature_slice = self.slices[name]
        self.features[feature_slice, rows] = features
        self.gram[feature_slice] = self.features[feature_slice] @ self.features.T
        self.gram[:, feature_slice] = self.gram[feature_slice].T


def build_complete_features(design: Design, incomplete_names: set[str]) -> FloatArray:
    """Return a constant and an orthogonal basis for the complete part of `design`, one per row.

    That part is the terms with none of `incomplete_names`, every other variable without them, the
    offset and the strata.
    """
    formula = design.formula
    terms = (*(Term((variable,)) for variable in formula.variables), *formula.terms)
    complete_terms = {t.keys: t for t in terms if incomplete_names.isdisjoint(t.columns)}
    subformula = replace(formula, terms=tuple(complete_terms.values()), intercept=True)
    columns = [replace(design, formula=subformula).build_matrix(slice(0, len(design)))]
    if design.offset is not None:
        columns.append(design.offset[:, None])
    if formula.strata and (strata := design.strata).max() < _MAX_STRATA:
        columns.append(np.eye(strata.max() + 1)[strata])
    matrix = np.hstack(columns)
    matrix = matrix[:, np.ptp(matrix, axis=0) > 0]
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    basis, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    basis = basis[:, singular_values > _MIN_SINGULAR_VALUE * singular_values.max(initial=0)]
    return np.vstack([np.ones(len(design)), basis.T * np.sqrt(len(design))])
