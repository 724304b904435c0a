"""Alignment of several models' coefficients, so that each has one row in a comparison table."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.parsing import find_terms
from reportgen.immutable import immutable

_CONSTANT_NAMES = ("intercept", "(intercept)", "constant", "1")


@immutable
class AlignedRow:
    """One row of a comparison table: a coefficient, and its index in each model."""

    design: Design  # the design that supplies the row's name
    coefficient: int  # index in `design`
    indices: tuple[int | None, ...]  # index in each model; None where the model lacks it
    term: frozenset[str]  # keys of the term's variables; empty for the intercept


@immutable
class _CoefficientKey:
    """A coefficient's identity across models. The keys of a:b and b:a are equal."""

    term: frozenset[str] = frozenset()
    parts: Hashable = None
    outcome: str = ""  # in a model with an equation for each


def align_coefficients(
    designs: Sequence[Design], base_design: Design, show: Sequence[str]
) -> tuple[AlignedRow, ...]:
    """Return one table row for each distinct coefficient in `designs`.

    `show` selects and orders the rows. If it is empty, all rows are returned, grouped by term in
    order of first appearance. `base_design`, one of `designs`, names each coefficient that it
    contains.
    """
    index_maps = [_index_coefficients(design) for design in designs]
    keys = list(dict.fromkeys(key for index_map in index_maps for key in index_map))
    terms = dict.fromkeys([frozenset[str](), *(key.term for key in keys)])
    term_order = {term: i for i, term in enumerate(terms)}
    outcomes = list(dict.fromkeys(key.outcome for key in keys))
    keys.sort(key=lambda key: (outcomes.index(key.outcome), term_order[key.term]))
    if show:
        matches = [key for text in show for key in _find_matching_keys(text, designs, keys)]
        keys = list(dict.fromkeys(matches))
    sources = sorted(
        zip(designs, index_maps, strict=True), key=lambda pair: pair[0] is not base_design
    )
    rows = []
    for key in keys:
        design, index_map = next(source for source in sources if key in source[1])
        indices = tuple(other.get(key) for other in index_maps)
        rows.append(AlignedRow(design, index_map[key], indices, key.term))
    return tuple(rows)


def _index_coefficients(design: Design) -> dict[_CoefficientKey, int]:
    terms = design.formula.terms
    keys = [_CoefficientKey()] if design.formula.intercept else []
    for column in design.coding.columns:
        parts = frozenset((variable.key, part) for variable, part in column.parts)
        keys.append(_CoefficientKey(terms[column.term].keys, parts))
    keys = [replace(key, outcome=name) for name in design.equations for key in keys] or keys
    return {key: i for i, key in enumerate(keys)}


def _find_matching_keys(
    text: str, designs: Sequence[Design], keys: Sequence[_CoefficientKey]
) -> list[_CoefficientKey]:
    for interpretation in _iter_interpretations(text, designs):
        if matches := [key for key in keys if key in interpretation or key.term in interpretation]:
            return matches
    raise ReportError(
        f'no model has the term "{text}". Use formula syntax, such as age or age:sex.',
        key=("table", "show"),
    )


def _iter_interpretations(
    text: str, designs: Sequence[Design]
) -> Iterator[set[_CoefficientKey | frozenset[str]]]:
    """Yield the keys that `text` could denote, in order of precedence.

    It may denote terms, a coefficient, the intercept, or a column inside terms such as log(x).
    """
    terms: set[_CoefficientKey | frozenset[str]] = set()
    for formula in (design.formula for design in designs):
        with suppress(ReportError):
            terms.update(formula.terms[i].keys for i in find_terms(formula, text))
    yield terms
    for design in designs:
        named_keys = zip(_index_coefficients(design), design.coefficient_names, strict=True)
        yield {key for key, name in named_keys if name == text}
    yield {frozenset[str]()} if text.lower() in _CONSTANT_NAMES else set()
    yield {term.keys for design in designs for term in design.formula.terms if text in term.columns}
