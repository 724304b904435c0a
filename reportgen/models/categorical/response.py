"""The coding of a response as categories."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.data.raw_column import format_number_label
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.response_categories import ResponseCategories
from reportgen.formula.sample import format_masked_rows
from reportgen.models.response_types import ResponseType

MAX_CATEGORIES = 50


def build_response_type(encode: Callable[[Design], Design]) -> ResponseType:
    """Return the type of a response whose categories are coded by `encode`."""
    return ResponseType(
        encode,
        _flag_no_categories,
        is_discrete=True,
        has_categories=True,
        extensions={
            "prediction": "reportgen.analysis.categories.prediction:CategoryPrediction",
            "validation": "reportgen.analysis.categories.validation:CategoryValidation",
            "serialization": "reportgen.analysis.categories.serialization:serialize_categories",
            "results": "reportgen.analysis.categories.results:CategoryResults",
            "findings": "reportgen.analysis.categories.findings:CategoryFindings",
            "report": "reportgen.report.categories.extension:CategoryReport",
        },
    )


def encode_categories(design: Design, fix: str) -> Design:
    """Return `design` with `y` as the index of each row's category.

    Numbers are categories in ascending order. `fix` ends the error for too many categories.
    """
    name, categories = design.formula.response.name, design.categories
    if categories is None:
        values = np.unique(design.y)
        _check_category_count(design, len(values), fix)
        levels = tuple(map(format_number_label, values.tolist()))
        categories = ResponseCategories(
            levels, tuple(values.tolist()), has_stated_order=True, is_numeric=True
        )
    _check_category_count(design, len(categories.levels), fix)
    order = np.argsort(categories.values)
    codes = order[np.searchsorted(np.sort(categories.values), design.y)]
    counts = np.bincount(codes, minlength=len(order))
    if not counts.all():
        level = categories.levels[int(np.argmin(counts))]
        raise ReportError(f'no row has the category "{level}" of {name}. Merge it with another.')
    if len(counts) < 2:
        raise ReportError(f"{name} has one category in the rows used. Use more rows.")
    categories = replace(categories, values=tuple(map(float, range(len(order)))))
    return replace(design, y=codes.astype(float), categories=categories, outcomes=None)


def _check_category_count(design: Design, count: int, fix: str) -> None:
    if count <= MAX_CATEGORIES:
        return
    values, indices, counts = np.unique(design.y, return_index=True, return_counts=True)
    rarest = int(np.argmin(counts))
    label = format_number_label(float(values[rarest]))
    if design.categories:
        label = f'"{design.categories.levels[design.categories.values.index(values[rarest])]}"'
    location = format_masked_rows(design.sample, np.arange(len(design)) == indices[rarest])
    raise ReportError(
        f'"{design.formula.response.name}" has {count:,} different values, such as {label} in '
        f"{location}, which is over the limit of {MAX_CATEGORIES} categories. {fix}"
    )


def _flag_no_categories(y: FloatArray, _: FloatArray | float) -> BoolArray:
    """Mark none of `y`, because encoding a new row already rejects an unknown category."""
    return np.zeros(len(y), bool)
