"""The kinds of response that families model, and the validation of each."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from pkgutil import resolve_name
from typing import Literal, TypeVar

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.data.dataset import CategoricalColumn
from reportgen.data.raw_column import format_number_label
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.evaluation import build_many_categories_error
from reportgen.formula.sample import format_masked_rows
from reportgen.immutable import immutable

_WHOLE_NUMBER_TOLERANCE = 1e-8
_MIN_WHOLE_AMOUNT_MEAN = 100_000
_Default = TypeVar("_Default")

ExtensionPoint = Literal[
    "prediction", "validation", "serialization", "results", "findings", "report"
]
"""The steps of a report that a kind of response can replace. See docs/development.md."""


@immutable
class ResponseType:
    """A kind of response.

    Attributes:
        encode: Returns the design with its response coded for fitting, or raises a ReportError.
        flag_invalid: Given responses and their trials, marks the values that cannot occur.
        is_discrete: Whether the likelihood is a probability rather than a density. The two kinds
            are not comparable.
        has_trials: Whether the response counts events out of trials, so that its mean is a
            probability.
        has_follow_up: Whether the response is Surv(), a time that may be censored.
        has_categories: Whether each category of the response has its own probability.
        is_quasi_likelihood: Returns whether a design's response cannot follow the distribution, so
            that the likelihood gives valid estimates but cannot rank models.
        needs_robust_errors: Returns whether a design's response has no variance that its mean
            fixes, although the family assumes one.
        extensions: The import path of what replaces the default at each extension point.
    """

    encode: Callable[[Design], Design]
    flag_invalid: Callable[[FloatArray, FloatArray | float], BoolArray]
    is_discrete: bool = False
    has_trials: bool = False
    is_quasi_likelihood: Callable[[Design], bool] = lambda _: False
    needs_robust_errors: Callable[[Design], bool] = lambda _: False
    has_follow_up: bool = False
    has_categories: bool = False
    extensions: Mapping[ExtensionPoint, str] = field(default_factory=dict, hash=False)

    def resolve_extension(self, point: ExtensionPoint, default: _Default) -> _Default:
        """Return the extension at `point`, which is imported now, or `default` if there is none."""
        path = self.extensions.get(point)
        return resolve_name(path) if path else default

    def prepare_design(self, design: Design) -> Design:
        """Validate the response of `design`, and return the design that is fitted."""
        if design.trials is not None and not self.has_trials:
            raise ReportError(
                "only a logistic model has trials. Set `family: logistic`; or, for counts over "
                "unequal exposure, add offset(log(exposure)) to the formula.",
                key=("trials",),
            )
        if design.formula.survival and not self.has_follow_up:
            raise ReportError(
                f"{design.formula.response.name} is a censored time, which only a Cox model can "
                "fit. Set `family: cox`, or remove this key.",
                key=("family",),
            )
        if design.formula.implicit_constant and not design.formula.survival:
            # The formula is from a fit with thresholds, whose family removes the intercept again.
            formula = replace(design.formula, intercept=True, implicit_constant=False)
            design = replace(design, formula=formula)
        if (categories := design.categories) and not self.has_categories:
            if not categories.is_numeric and len(categories.levels) > 2:
                column = CategoricalColumn(design.y.astype(np.intp), categories.levels)
                raise build_many_categories_error(design.formula.response, column, design.sample)
            design = replace(design, categories=None)
        return self.encode(design)


def has_categorical_response(design: Design) -> bool:
    """Return whether the response of `design` holds two categories that are not numbers."""
    return design.outcomes is not None and design.outcomes.event_value is None


def has_binary_response(design: Design) -> bool:
    """Return whether every response in `design` is 0 or 1."""
    # The first rows decide most cases without a pass over the rest.
    return all(((y == 0) | (y == 1)).all() for y in (design.y[:200], design.y))


def _encode_numbers(design: Design) -> Design:
    if has_categorical_response(design):
        raise ReportError(
            f'"{design.formula.response.name}" holds two categories, and a linear model needs a '
            "number. Set `family: logistic`, or choose a numeric column.",
            key=("family",),
        )
    return replace(design, outcomes=None) if design.outcomes else design


def _encode_events(design: Design) -> Design:
    """Accept a response of 0 and 1, of two categories, or of events out of trials."""
    y, outcomes = design.y, design.outcomes
    if design.trials is not None:
        if has_categorical_response(design):
            raise ReportError(
                f'"{design.formula.response.name}" holds two categories, so it cannot count events '
                "out of trials. If each row stands for several alike, use `frequencies`.",
                key=("trials",),
            )
        # A count that was computed as share * trials is whole only to rounding error.
        y = np.where(np.abs(y - np.round(y)) <= _WHOLE_NUMBER_TOLERANCE, np.round(y), y)
        exceeds_trials = y > design.trials
        design = replace(design, y=y)
        _encode_counts(design)
        reject_rows(design, exceeds_trials, "cannot have more events than trials", "Correct it.")
    elif outcomes and outcomes.event_value is not None:
        events = (y == outcomes.event_value).astype(float)
        return replace(design, y=events, outcomes=replace(outcomes, event_value=None))
    elif (is_invalid := (y != 0) & (y != 1)).any():
        fix = "For events out of a total, set `trials`; for counts, `family: poisson`."
        if len(values := np.unique(y)) == 2:
            fix = f"Name the value that is no event: set its `reference` to {values[0]:g}."
        rule = "must be 0 or 1, or two categories, in a logistic model"
        reject_rows(design, is_invalid, rule, fix)
    return design


def _encode_counts(design: Design) -> Design:
    y = design.y
    fix = "Correct it, or list it under `missing` if it is a code."
    reject_rows(design, y < 0, "counts events, so it cannot be negative", fix)
    fix = "Give the count itself, with its total as `trials`, or its exposure in offset(log(...))."
    if design.trials is None and not design.formula.random:
        fix += " For an amount, set `family: poisson`."
    reject_rows(design, y != np.round(y), "counts events, so it must be a whole number", fix)
    return _drop_numeric_outcomes(design)


def _encode_amounts(design: Design) -> Design:
    """Accept any response that is not negative. A mixed model needs whole counts."""
    if design.formula.random:
        return _encode_counts(design)
    fix = "Correct it, or list it under `missing` if it is a code."
    reject_rows(design, design.y < 0, "is a count or an amount, so it cannot be negative", fix)
    return _drop_numeric_outcomes(design)


def _drop_numeric_outcomes(design: Design) -> Design:
    has_numeric_levels = design.outcomes and design.outcomes.event_value is not None
    return replace(design, outcomes=None) if has_numeric_levels else design


def reject_rows(design: Design, invalid_mask: BoolArray, rule: str, fix: str) -> None:
    """Raise a ReportError if `invalid_mask` marks any row of `design`.

    The message states the `rule` that the response breaks, the first such value and row, and `fix`.
    """
    if not invalid_mask.any():
        return
    first_index = int(np.argmax(invalid_mask))
    invalid_count = int(np.count_nonzero(invalid_mask & design.sample.first_occurrence_mask))
    location = format_masked_rows(design.sample, np.arange(len(invalid_mask)) == first_index)
    count_clause = f" (one of {invalid_count:,} such rows)" if invalid_count > 1 else ""
    raise ReportError(
        f'"{design.formula.response.name}" {rule}, and is '
        f"{format_number_label(float(design.y[first_index]))} in {location}{count_clause}. {fix}"
    )


def has_fractional_response(design: Design) -> bool:
    """Return whether any response in `design` is not a whole number."""
    return any((y != np.floor(y)).any() for y in (design.y[:200], design.y))


def has_amount_response(design: Design) -> bool:
    """Return whether the response of a Poisson model of `design` is an amount, and not a count.

    It is if it has fractions or, with absorbed factors, is as large as trade in whole dollars.
    """
    is_large = bool(design.formula.absorbed) and design.y.mean() >= _MIN_WHOLE_AMOUNT_MEAN
    return bool(is_large) or has_fractional_response(design)


def _is_binary_or_amount(design: Design) -> bool:
    return has_binary_response(design) or has_amount_response(design)


def _flag_negative_values(y: FloatArray, _: FloatArray | float) -> BoolArray:
    return y < 0


def _flag_no_values(y: FloatArray, _: FloatArray | float) -> BoolArray:
    return np.zeros(len(y), bool)


def _flag_invalid_counts(y: FloatArray, _: FloatArray | float) -> BoolArray:
    return np.asarray((y < 0) | (y % 1 != 0))


def _flag_invalid_events(y: FloatArray, trials: FloatArray | float) -> BoolArray:
    return np.asarray(_flag_invalid_counts(y, trials) | (y > trials))


NUMBERS = ResponseType(_encode_numbers, _flag_no_values)
EVENTS = ResponseType(_encode_events, _flag_invalid_events, is_discrete=True, has_trials=True)
COUNTS = ResponseType(
    _encode_counts,
    _flag_invalid_counts,
    is_discrete=True,
    is_quasi_likelihood=has_binary_response,
)
COUNTS_OR_AMOUNTS = ResponseType(
    _encode_amounts,
    _flag_negative_values,
    is_discrete=True,
    is_quasi_likelihood=_is_binary_or_amount,
    needs_robust_errors=has_amount_response,
)
