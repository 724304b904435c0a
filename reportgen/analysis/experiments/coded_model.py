"""The coefficients of an experiment in coded units, with Lenth's tests if it is saturated."""

from collections.abc import Sequence

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.experiments.coding import CodedColumn, build_coded_columns
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import EstimateTable

_MAX_VIF = 1.5  # of the columns other than powers, which no design makes orthogonal
_MIN_LENTH_EFFECTS = 3


@immutable
class CodedModel:
    """The constant, and then a coefficient for each of `columns`.

    Attributes:
        aliases: For each of `columns`, the others that the design cannot separate from it.
        pseudo_standard_error: Lenth's error of a coefficient, if no df are left for error.
    """

    columns: Sequence[CodedColumn]
    aliases: Sequence[Sequence[CodedColumn]]
    coefficients: EstimateTable
    vif: FloatArray
    pseudo_standard_error: float | None

    @property
    def term_estimates(self) -> EstimateTable:
        return self.coefficients.take(slice(1, None))

    @property
    def ranked_indices(self) -> list[int]:
        """The indices of `columns`, from the largest standardised effect to the smallest."""
        sizes = np.abs(self.term_estimates.statistic)
        return [int(index) for index in np.argsort(-sizes.round(9), kind="stable")]


def estimate_coded_model(effects: Effects) -> CodedModel | None:
    """Express the model of `effects` in coded units, if its columns are then near orthogonal."""
    model = effects.model
    columns, aliases = _separate_aliases(build_coded_columns(model.design, effects.predictors))
    if not columns or len(columns) + 1 != model.parameters.rank:
        return None
    coded = np.column_stack([np.ones(model.n), *(column.values for column in columns)])
    original = model.design.build_matrix(slice(0, model.n))
    # A model that lacks a lower-order term changes when it is centred.
    transform, _, rank, _ = np.linalg.lstsq(coded, original)
    tolerances = 1e-9 * np.abs(original).max(axis=0)
    if rank < coded.shape[1] or (np.abs(coded @ transform - original) > tolerances).any():
        return None
    vif = np.linalg.inv(np.atleast_2d(np.corrcoef(coded[:, 1:].T))).diagonal()
    is_product = [all(variable.expression.column for variable, _ in c.parts) for c in columns]
    if (vif[is_product] > (_MAX_VIF if model.df_residual else 1 + 1e-9)).any():
        return None
    estimand = LinearCombinations(transform)
    if model.df_residual:
        coefficients = effects.inference.estimate(estimand)
        return None if model.is_exact else CodedModel(columns, aliases, coefficients, vif, None)
    estimates = estimand.evaluate(model).values
    error = compute_pseudo_standard_error(estimates[1:])
    if len(columns) < _MIN_LENTH_EFFECTS or not error > 1e-12 * np.abs(estimates).max():
        return None
    errors, df = np.full(len(estimates), error), len(columns) / 3
    coefficients = EstimateTable.from_std_errors(estimates, errors, df, model.options.alpha)
    return CodedModel(columns, aliases, coefficients, vif, error)


def compute_pseudo_standard_error(estimates: FloatArray) -> float:
    """Return Lenth's (1989) standard error of `estimates`, most of which must be noise."""
    sizes = np.abs(estimates)
    small_sizes = sizes[sizes < 2.5 * 1.5 * np.median(sizes)]
    return float(1.5 * np.median(small_sizes)) if len(small_sizes) else 0.0


def _separate_aliases(
    columns: Sequence[CodedColumn],
) -> tuple[list[CodedColumn], list[list[CodedColumn]]]:
    """Return the `columns` that are not constant or ± a simpler one, and the aliases of each."""
    groups: dict[bytes, list[CodedColumn]] = {}
    for column in sorted(columns, key=lambda column: len(column.parts)):
        if np.ptp(values := column.values.round(9)) > 0:
            sign = np.sign(values[np.flatnonzero(values)[0]])
            groups.setdefault((sign * values + 0.0).tobytes(), []).append(column)
    return [group[0] for group in groups.values()], [group[1:] for group in groups.values()]
