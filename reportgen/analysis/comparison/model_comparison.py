"""Comparison of models that have separate settings, with tests between nested models."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from reportgen.analysis.comparison.coefficient_alignment import AlignedRow, align_coefficients
from reportgen.analysis.inputs.comparison_specs import attach_model_name
from reportgen.analysis.inputs.resolution import ResolvedConfig
from reportgen.arrays import FloatArray, is_nested
from reportgen.config.schema import Config
from reportgen.diagnostics.base import Diagnostics, build_diagnostics
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.inference.nesting import (
    compare_nested_models,
    get_absorbed_keys,
    get_instrument_keys,
)
from reportgen.models.base import FittedModel
from reportgen.models.options import ModelOptions
from reportgen.models.registry import fit_model

Relation = Literal[
    "smaller",
    "larger",
    "equivalent",
    "not nested",
    "other effects",
    "other family",
    "other instruments",
    "other weights",
    "other strata",
    "other response",
    "other rows",
]


@immutable
class ModelSpec:
    """The settings and design of a model before it is fitted."""

    config: Config
    resolved: ResolvedConfig
    design: Design
    options: ModelOptions


@immutable
class ComparedModel:
    """A fitted model in a comparison. `relation` and `test` are relative to the report's model."""

    name: str
    spec: ModelSpec
    diagnostics: Diagnostics
    relation: Relation = "equivalent"
    has_comparable_likelihood: bool = True  # whether AIC and BIC can be compared with the base
    test: JointTest | None = None
    r_squared_change: float = np.nan  # from the smaller of two nested models to the larger

    @property
    def model(self) -> FittedModel:
        return self.diagnostics.model

    @property
    def has_quasi_likelihood(self) -> bool:
        """Whether AIC and BIC mean nothing, as for a Poisson model of a 0/1 response."""
        return self.model.family.response_type.is_quasi_likelihood(self.model.design)


@immutable
class ModelComparison:
    """The compared models, and the rows and columns of their coefficient table."""

    base: ComparedModel  # the report's model, on the common rows
    others: tuple[ComparedModel, ...]
    columns: tuple[ComparedModel, ...]  # `base` and `others`, in table order
    rows: tuple[AlignedRow, ...]


def compare_models(base: ModelSpec, others: Mapping[str, ModelSpec]) -> ModelComparison:
    """Fit the report's model `base` and the named `others`, and test those nested with `base`."""
    table = base.config.table_settings
    if table.name in others:
        raise ReportError(
            f'"{table.name}" names both the report\'s model and another. Rename one.',
            key=("compare", table.name),
        )
    mismatches = {
        name: _find_data_mismatch(base.design, other.design) for name, other in others.items()
    }
    comparable_names = [name for name in others if not mismatches[name]]
    base_model = fit_model(
        base.design, base.options, [others[name].design for name in comparable_names]
    )
    base_diagnostics, compared = build_diagnostics(base_model), []
    for name, other in others.items():
        is_comparable = name in comparable_names
        with attach_model_name(name):
            model = fit_model(other.design, other.options, [base.design] if is_comparable else [])
            diagnostics = build_diagnostics(model)
        relation, test = mismatches[name], None
        if relation is None:
            companion_index = comparable_names.index(name) - len(comparable_names)
            relation, test = _test_nesting(
                base_diagnostics.inference, diagnostics.inference, companion_index
            )
        pair = (model, base_model) if relation == "smaller" else (base_model, model)
        change = compute_r_squared_change(*pair) if test else np.nan
        # A continuous density and a discrete probability are not on the same scale.
        has_same_scale = (
            model.family.response_type.is_discrete == base_model.family.response_type.is_discrete
        )
        has_comparable_likelihood = is_comparable and has_same_scale
        compared.append(
            ComparedModel(
                name,
                other,
                diagnostics,
                relation,
                has_comparable_likelihood,
                test,
                change,
            )
        )
    base_column = ComparedModel(table.name, base, base_diagnostics)
    columns = _sort_models([base_column, *compared], table.order)
    rows = align_coefficients([column.model.design for column in columns], base.design, table.show)
    if not table.show:
        rows = _drop_inestimable_factors(rows, columns)
    return ModelComparison(base_column, tuple(compared), columns, rows)


def _drop_inestimable_factors(
    rows: Sequence[AlignedRow], columns: Sequence[ComparedModel]
) -> tuple[AlignedRow, ...]:
    """Drop the empty `rows` of a factor that no model can estimate, such as an absorbed one."""
    row_counts = Counter(row.term for row in rows)
    estimable_terms = {
        row.term
        for row in rows
        for column, i in zip(columns, row.indices, strict=True)
        if i is not None and not np.isnan(column.model.coef[i])
    }
    return tuple(row for row in rows if row.term in estimable_terms or row_counts[row.term] == 1)


def _test_nesting(
    base_inference: Inference, other_inference: Inference, companion_index: int
) -> tuple[Relation, JointTest | None]:
    """Return the relation of the other model to the base model, and their test if nested."""
    base, other = base_inference.model, other_inference.model
    # Compare the configured families, because a negative binomial fit can reduce to Poisson.
    if (base.options.family or base.family.name) != (other.options.family or other.family.name):
        return "other family", None
    if get_instrument_keys(base) != get_instrument_keys(other):
        return "other instruments", None
    test_as_smaller = compare_nested_models(base_inference, other, companion_index)
    if (test := test_as_smaller or compare_nested_models(other_inference, base)) is None:
        has_same_effects = get_absorbed_keys(base) == get_absorbed_keys(other)
        return ("not nested" if has_same_effects else "other effects"), None
    if not test.df:
        return "equivalent", None
    return ("smaller" if test_as_smaller else "larger"), test


def compute_r_squared_change(
    reduced: FittedModel, full: FittedModel, key: str = "r_squared"
) -> float:
    """Return the increase in the summary statistic `key` from the `reduced` to the `full` model.

    The result is NaN if `full` lacks the statistic, or if one R² is centred and the other is not.
    """
    if (
        reduced.parameters.has_constant != full.parameters.has_constant
        or key not in full.fit_statistics
    ):
        return np.nan
    return max(full.fit_statistics[key] - reduced.fit_statistics[key], 0.0)


def _find_data_mismatch(base: Design, other: Design) -> Relation | None:
    """Return how the data of `base` and `other` differ, or None if their fits are comparable."""

    def are_equal(a: FloatArray | None, b: FloatArray | None) -> bool:
        return a is b if a is None or b is None else np.allclose(a, b, rtol=1e-14, atol=0)

    if not np.array_equal(base.sample.row_numbers, other.sample.row_numbers):
        return "other rows"
    if not all(map(are_equal, base.response_arrays, other.response_arrays)):
        return "other response"
    if not (is_nested(base.strata, other.strata) and is_nested(other.strata, base.strata)):
        return "other strata"
    return None if are_equal(base.weights, other.weights) else "other weights"


def _sort_models(
    models: Sequence[ComparedModel], order: Sequence[str]
) -> tuple[ComparedModel, ...]:
    """Sort `models` by the names in `order`. Unlisted models come last."""
    models_by_name = {model.name: model for model in models}
    for name in order:
        if name not in models_by_name:
            known_names = format_list(f'"{name}"' for name in models_by_name)
            verb = "are" if len(models_by_name) > 1 else "is"
            raise ReportError(
                f'no model is named "{name}": there {verb} {known_names}. '
                "The report's own model takes its name from `name` under `table`.",
                key=("table", "order"),
            )
    return tuple(models_by_name[name] for name in dict.fromkeys((*order, *models_by_name)))
