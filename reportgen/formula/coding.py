"""The coding of terms as design columns. patsy picks contrasts that leave no redundant column."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from patsy.contrasts import Sum, Treatment
from patsy.redundancy import pick_contrasts_for_term

from reportgen.arrays import FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formula.terms import Formula, Term
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

MAX_COLUMNS = 3_000
AVERAGE_LEVEL = -1
"""The level code that selects the unweighted average over a factor's levels."""


@immutable
class Factor:
    """A factor's levels in the fitted rows. `reference` indexes the level that has no column."""

    levels: tuple[str, ...]
    reference: int
    sum_coded: bool = False


@immutable
class CodedVariable:
    """One variable in a product of columns: a number, a basis such as poly(x, 3), or a factor."""

    variable: FormulaVariable
    suffixes: tuple[str, ...]  # one for each column; "" for a plain number
    # For a factor, a columns × levels matrix, with the average over the levels appended.
    contrasts: FloatArray | None = None

    def write_columns(self, out: FloatArray, values: NDArray[Any]) -> None:
        """Write the design columns for `values` (numbers or level codes) to the rows of `out`."""
        if self.contrasts is None:
            out[:] = values.T
        elif len(out):  # mode="wrap" handles AVERAGE_LEVEL, and avoids buffering `out`
            np.take(self.contrasts, values, axis=1, out=out, mode="wrap")

    def build_columns(self, values: FloatArray | IntArray) -> FloatArray:
        """Return the design columns for `values`, one in each row of a new array."""
        out = np.empty((len(self.suffixes), len(values)))
        self.write_columns(out, values)
        return out


@immutable
class ModelColumn:
    """One design column: the index of its term, and the parts of its name."""

    term: int
    parts: tuple[tuple[FormulaVariable, str], ...]  # each variable with its suffix, or ""

    @property
    def name(self) -> str:
        return ":".join(
            f"{variable.name}[{part}]" if part else variable.name for variable, part in self.parts
        )


@immutable
class Coding:
    """The design's columns, as products of coded variables, each paired with its term index."""

    products: tuple[tuple[int, tuple[CodedVariable, ...]], ...]
    term_count: int

    @cached_property
    def columns(self) -> tuple[ModelColumn, ...]:
        columns = []
        for term, components in self.products:
            variables = [component.variable for component in components]
            # Reversed, so that the first variable varies fastest.
            for suffixes in product(*(component.suffixes for component in components[::-1])):
                parts = tuple(zip(variables, suffixes[::-1], strict=True))
                columns.append(ModelColumn(term, parts))
        return tuple(columns)

    @cached_property
    def term_columns(self) -> tuple[list[int], ...]:
        """Each term's column indices, which start at 1 because 0 is the constant."""
        groups: tuple[list[int], ...] = tuple([] for _ in range(self.term_count))
        for number, column in enumerate(self.columns, 1):
            groups[column.term].append(number)
        return groups

    def build_matrix(
        self, values: Mapping[str, FloatArray | IntArray], rows: slice | IntArray, intercept: bool
    ) -> FloatArray:
        """Return the design matrix for `rows` of the variables' `values`.

        It has a column for each coefficient, starting with a constant if `intercept` is true.
        """
        row_count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        columns = np.ones((intercept + len(self.columns), row_count))
        self.fill_columns(columns[intercept:], values, rows)
        return columns.T

    def fill_columns(
        self, out: FloatArray, values: Mapping[str, FloatArray | IntArray], rows: slice | IntArray
    ) -> None:
        """Write the design columns for `rows` of `values`, one to each row of `out`.

        In an interaction the first variable varies fastest, as in R.
        """
        start = 0
        for _, (first, *others) in self.products:
            if not others:  # write directly to `out`, to avoid copying a wide factor
                first.write_columns(
                    out[start : start + len(first.suffixes)], values[first.variable.key][rows]
                )
                start += len(first.suffixes)
                continue
            block = first.build_columns(values[first.variable.key][rows])
            for component in others:
                columns = component.build_columns(values[component.variable.key][rows])
                crossed = columns[:, None] * block
                block = crossed.reshape(len(crossed) * len(block), out.shape[1])
            out[start : start + len(block)] = block
            start += len(block)


def build_coding(
    formula: Formula, factors: Mapping[str, Factor], widths: Mapping[str, int | None]
) -> Coding:
    """Choose the design columns for the terms of `formula`.

    `factors` and `widths` are keyed by variable. A width is the column count of a basis, or None
    for a single number.
    """
    products = []
    column_count = 0
    for term_index, (term, full_rank) in _iter_contrast_choices(formula, factors):
        variables = [
            variable
            for variable in term.variables
            if variable.key in full_rank or variable.key not in factors
        ]
        column_count += prod(
            _count_factor_columns(factors[variable.key], full_rank[variable.key])
            if variable.key in full_rank
            else widths[variable.key] or 1
            for variable in variables
        )
        if column_count > MAX_COLUMNS:
            raise ReportError(
                f"with {term.name} the model exceeds the limit of {MAX_COLUMNS:,} columns. "
                "Merge levels, use fewer terms, or absorb a factor, as in y ~ x | worker."
            )
        components = tuple(
            _encode_factor(variable, factors[variable.key], full_rank[variable.key])
            if variable.key in full_rank
            else _encode_numeric(variable, widths[variable.key])
            for variable in variables
        )
        products.append((term_index, components))
    return Coding(tuple(products), len(formula.terms))


def _iter_contrast_choices(
    formula: Formula, factors: Mapping[str, Factor]
) -> Iterator[tuple[int, tuple[Term, dict[str, bool]]]]:
    """Yield each product's term index and term, and which of its factors get full-rank coding."""
    spanned: dict[frozenset[str], set[object]] = {frozenset(): set()}
    if formula.is_centred:
        pick_contrasts_for_term(SimpleNamespace(factors=()), set(), spanned[frozenset()])
    for term_index, term in enumerate(formula.terms):
        numeric = term.keys - factors.keys()
        keys = SimpleNamespace(factors=[variable.key for variable in term.variables])
        used = spanned.setdefault(frozenset(numeric), set())
        for full_rank in pick_contrasts_for_term(keys, numeric, used):
            yield term_index, (term, full_rank)


def _count_factor_columns(factor: Factor, full_rank: bool) -> int:
    return len(factor.levels) if full_rank else len(factor.levels) - 1


def _encode_numeric(variable: FormulaVariable, width: int | None) -> CodedVariable:
    suffixes = tuple(str(i + 1) for i in range(width)) if width else ("",)
    return CodedVariable(variable, suffixes)


def _encode_factor(variable: FormulaVariable, factor: Factor, full_rank: bool) -> CodedVariable:
    level_indices = list(range(len(factor.levels)))
    if full_rank:
        matrix = np.eye(len(level_indices))
    else:
        scheme = Sum if factor.sum_coded else Treatment
        matrix = scheme(factor.reference).code_without_intercept(level_indices).matrix
        level_indices.remove(factor.reference)
    contrasts = np.ascontiguousarray(np.vstack([matrix, matrix.mean(axis=0)]).T)
    return CodedVariable(variable, tuple(factor.levels[i] for i in level_indices), contrasts)
