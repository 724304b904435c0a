"""The information needed to encode new rows as a model's design, without the fitted rows.

Batch history stores `DesignInfo.to_dict()`, so every later release must be able to read its output:
add keys, and never change the meaning of one. For log(y) ~ center(x) * g it is

    {"columns": [{"name": "y"}, {"name": "x"}, {"name": "g", "levels": ["a", "b"]}],
     "response": {"name": "log(y)", "code": "log(Q('y'))"},
     "atoms": [{"name": "center(x)", "code": "center(Q('x'))"},
               {"name": "g", "code": "Q('g')", "reference": 0}],
     "intercept": true, "terms": [[0], [1], [0, 1]], "offsets": [],
     "learnt": {"center(Q('x'))": {"kind": "rescaling", "centre": 4.5, "scale": 1.0, "sd": 2.1}}}

"atoms" holds the formula variables, and "learnt" the stateful transforms. A variable with a
"reference" is a factor, and has its column's levels unless it lists "levels". A binary response has
"outcomes": the non-event and then the event.
"""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np

from reportgen.arrays import IntArray
from reportgen.data.dataset import Column, NumericColumn
from reportgen.errors import ReportError
from reportgen.formula.coding import Coding, Factor, build_coding
from reportgen.formula.design import Design
from reportgen.formula.expressions import Expression
from reportgen.formula.functions import (
    BSplines,
    NaturalSplines,
    Polynomials,
    Rescaling,
    StatefulTransform,
)
from reportgen.formula.identifier_comparison import get_literal_text
from reportgen.formula.level_matching import match_levels
from reportgen.formula.names import NameResolver
from reportgen.formula.terms import Formula, Term
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

_TRANSFORM_CLASSES: dict[str, type[StatefulTransform]] = {
    "rescaling": Rescaling,
    "polynomials": Polynomials,
    "b_splines": BSplines,
    "natural_splines": NaturalSplines,
}
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COLUMN_OR_STRING = re.compile(rf"Q\(({_STRING})\)|{_STRING}")
# A column that is only used in comparisons and has more levels than this is treated as an id.
_MAX_COMPARED_LEVELS = 50


@immutable
class FittedColumn:
    """How the model read a column: as `levels`, as days since `origin`, or otherwise as numbers."""

    levels: tuple[str, ...] | None = None
    takes_any_label: bool = False  # if true, `levels` has only the formula's literals
    origin: datetime | None = None
    is_time: bool = False


@immutable
class DesignInfo:
    """A formula with the column types, factor levels and transform states of its fitted rows."""

    formula: Formula
    columns: Mapping[str, FittedColumn]
    factors: Mapping[str, Factor]
    transforms: Mapping[str, StatefulTransform]
    # For each absorbed factor, its columns in one row of each level. They are not stored.
    absorbed: Sequence[Mapping[str, Column]] = ()
    outcomes: tuple[str, ...] = ()
    random_groups: Sequence[Mapping[str, Column]] = ()  # as `absorbed`, for each random term

    @classmethod
    def from_design(cls, design: Design) -> Self:
        """Extract the coding information from `design`."""
        formula, outcomes = design.formula.without_instruments(), design.outcomes
        columns = {name: _build_fitted_column(design, name) for name in formula.columns}
        keys = [variable.key for variable in formula.variables_with_slopes]
        factors = {key: design.factors[key] for key in keys if key in design.factors}
        all_keys = [formula.response.key, *keys, *(offset.key for offset in formula.offsets)]
        transforms = {
            code: transform
            for code, transform in design.transforms.items()
            if any(code in key for key in all_keys)
        }
        absorbed = [
            _select_row_per_level(design, term, codes)
            for term, codes in zip(formula.absorbed, design.absorbed, strict=True)
        ]
        outcome_levels: tuple[str, ...] = ()
        if outcomes and outcomes.event_value is None:
            outcome_levels = (outcomes.non_event, outcomes.event)
        if design.categories and design.categories.is_coded and not outcomes:
            outcome_levels = design.categories.levels
        groups = [_select_row_per_level(design, r.term.group, r.codes) for r in design.random]
        return cls(formula, columns, factors, transforms, absorbed, outcome_levels, groups)

    @cached_property
    def coding(self) -> Coding:
        return self._build_coding(self.formula)

    @cached_property
    def random_codings(self) -> list[Coding]:
        formula = self.formula
        return [self._build_coding(formula.get_random_formula(term)) for term in formula.random]

    def _build_coding(self, formula: Formula) -> Coding:
        probes = {key: transform(np.zeros(1)) for key, transform in self.transforms.items()}
        widths: dict[str, int | None] = {}
        for variable in formula.variables:
            bases = (v.shape[1] for key, v in probes.items() if v.ndim > 1 and key in variable.key)
            widths[variable.key] = next(bases, None)
        return build_coding(formula, self.factors, widths)

    @property
    def coefficient_names(self) -> list[str]:
        names = [column.name for column in self.coding.columns]
        return ["Intercept", *names] if self.formula.intercept else names

    def to_dict(self) -> dict[str, Any]:
        """Serialise to JSON-compatible values, in the format of the module docstring."""
        formula = self.formula
        kind_names = {kind: name for name, kind in _TRANSFORM_CLASSES.items()}
        variable_indices = {variable.key: index for index, variable in enumerate(formula.variables)}
        return {
            "columns": [_serialize_column(name, column) for name, column in self.columns.items()],
            "response": self._serialize_variable(formula.response),
            **({"outcomes": list(self.outcomes)} if self.outcomes else {}),
            "atoms": [self._serialize_variable(variable) for variable in formula.variables],
            "intercept": formula.intercept,
            **({"implicit_constant": True} if formula.implicit_constant else {}),
            "terms": [
                [variable_indices[variable.key] for variable in term.variables]
                for term in formula.terms
            ],
            "offsets": [self._serialize_variable(variable) for variable in formula.offsets],
            "learnt": {
                self._to_portable_code(key): {
                    "kind": kind_names[type(transform)],
                    **asdict(transform),
                }
                for key, transform in self.transforms.items()
            },
        }

    def _to_portable_code(self, code: str) -> str:
        """Replace the placeholders in `code`, which depend on column order, with Q('name')."""
        return self.formula.response.expression.names.decode(code, lambda name: f"Q({name!r})")

    def _serialize_variable(self, variable: FormulaVariable) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "name": variable.name,
            "code": self._to_portable_code(variable.key),
        }
        if factor := self.factors.get(variable.key):
            column = self.columns.get(variable.expression.column or "")
            if not column or column.levels != factor.levels:
                entry["levels"] = list(factor.levels)
            entry["reference"] = int(factor.reference)
            if factor.sum_coded:
                entry["sum_coded"] = True
        return entry

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Deserialise `stored`, the output of `to_dict`. Raise `ValueError` if it is corrupt."""
        try:
            design_info = cls._deserialize(stored)
            _ = design_info.coding
        except (LookupError, TypeError, AttributeError, SyntaxError, ReportError) as error:
            raise ValueError(f"the stored coding is damaged: {error}") from error
        return design_info

    @classmethod
    def _deserialize(cls, stored: Mapping[str, Any]) -> Self:
        columns = {entry["name"]: _deserialize_column(entry) for entry in stored["columns"]}
        names = NameResolver(list(columns))

        def to_placeholder(match: re.Match[str]) -> str:
            return names.get_placeholder(ast.literal_eval(match[1])) if match[1] else match[0]

        def parse_expression(code: str) -> Expression:
            return Expression.parse(_COLUMN_OR_STRING.sub(to_placeholder, code), names)

        def deserialize_variable(entry: Mapping[str, Any]) -> FormulaVariable:
            return FormulaVariable(entry["name"], parse_expression(entry["code"]))

        variables, factors = [deserialize_variable(entry) for entry in stored["atoms"]], {}
        for variable, entry in zip(variables, stored["atoms"], strict=True):
            if "reference" in entry:
                levels = entry.get("levels") or columns[variable.expression.column].levels or ()
                factor = Factor(tuple(levels), entry["reference"], entry.get("sum_coded", False))
                factors[variable.key] = factor
        terms = tuple(Term(tuple(variables[index] for index in term)) for term in stored["terms"])
        offsets = tuple(map(deserialize_variable, stored["offsets"]))
        formula = Formula(
            deserialize_variable(stored["response"]),
            terms,
            stored["intercept"],
            offsets=offsets,
            implicit_constant=stored.get("implicit_constant", False),
        )
        transforms = {
            parse_expression(code).code: _TRANSFORM_CLASSES[entry["kind"]](
                **{name: value for name, value in entry.items() if name != "kind"}
            )
            for code, entry in stored["learnt"].items()
        }
        return cls(
            formula, columns, factors, transforms, outcomes=tuple(stored.get("outcomes", ()))
        )


def _select_row_per_level(design: Design, term: Term, codes: IntArray) -> dict[str, Column]:
    example_rows = np.zeros(codes.max() + 1, np.intp)
    example_rows[codes] = np.arange(len(codes))
    return {name: design.sample.take(example_rows).get_column(name) for name in term.columns}


def _build_fitted_column(design: Design, name: str) -> FittedColumn:
    formula, column = design.formula, design.sample.dataset.columns[name]
    variables = [
        formula.response,
        *formula.variables_with_slopes,
        *formula.offsets,
        *formula.strata,
    ]
    dependents = [variable for variable in variables if name in variable.expression.columns]
    if isinstance(column, NumericColumn):
        return FittedColumn(origin=column.origin, is_time=column.is_duration)
    bare_keys = (variable.key for variable in dependents if variable.expression.column)
    factor = next(map(design.factors.get, bare_keys), None)
    if factor is None and column.level_values is not None:
        return FittedColumn()
    nodes = (node for variable in dependents for node in ast.walk(variable.expression.node))
    literals = [get_literal_text(node) for node in nodes if isinstance(node, ast.expr)]
    literal_indices = match_levels(column.levels, list(filter(None, literals)))
    if factor:
        levels = list(factor.levels)
    else:
        levels = [column.levels[index] for index in np.unique(column.codes[design.sample.locate()])]
    takes_any_label = factor is None and len(levels) > _MAX_COMPARED_LEVELS
    stored_levels = [
        *([] if takes_any_label else levels),
        *(column.levels[index] for index in literal_indices if index >= 0),
    ]
    return FittedColumn(tuple(dict.fromkeys(stored_levels)), takes_any_label)


def _serialize_column(name: str, column: FittedColumn) -> dict[str, Any]:
    return {
        "name": name,
        **({} if column.levels is None else {"levels": list(column.levels)}),
        **({"takes_any_label": True} if column.takes_any_label else {}),
        **({"origin": column.origin.isoformat()} if column.origin else {}),
        **({"is_time": True} if column.is_time else {}),
    }


def _deserialize_column(stored: Mapping[str, Any]) -> FittedColumn:
    return FittedColumn(
        tuple(stored["levels"]) if "levels" in stored else None,
        stored.get("takes_any_label", False),
        datetime.fromisoformat(stored["origin"]) if "origin" in stored else None,
        stored.get("is_time", False),
    )
