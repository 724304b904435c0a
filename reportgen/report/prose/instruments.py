"""Phrases and Methods paragraphs about instruments."""

import math
from collections.abc import Iterator

from reportgen.diagnostics.instruments import MIN_FIRST_STAGE_F, InstrumentTests
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list, format_significant
from reportgen.inference.anderson_rubin import AndersonRubin
from reportgen.report.context import ReportContext, format_df

_MAX_NAMES = 8


def format_endogenous_terms(context: ReportContext) -> str:
    """List the instrumented terms of the model of `context`."""
    formula = context.model.design.formula
    terms = filter(formula.is_endogenous, formula.terms)
    return format_list(map(context.format_plain_term, terms), _MAX_NAMES)


def format_instruments(context: ReportContext) -> str:
    """List the excluded instruments of the model of `context`."""
    terms = context.model.design.formula.instruments
    return format_list(map(context.format_plain_term, terms), _MAX_NAMES)


def count_endogenous_terms(context: ReportContext) -> int:
    """Return the number of instrumented terms in the model of `context`."""
    formula = context.model.design.formula
    return sum(map(formula.is_endogenous, formula.terms))


def get_instrument_noun(context: ReportContext) -> str:
    """Return "instrument" or "instruments" for the model of `context`."""
    return "instruments" if len(context.model.design.formula.instruments) > 1 else "instrument"


def format_strength(context: ReportContext, tests: InstrumentTests) -> Text:
    """Format the smallest F of `tests` for `context`, as in "first-stage F(2, 496) = 113.2"."""
    stage, test = tests.weakest
    name = "first-stage" if test is stage.test else "conditional first-stage"
    text = format_markup(
        "{} *F*({}, {}) = {}",
        name,
        str(test.df),
        format_df(test.df_error or 0),
        context.format_number(test.statistic, "statistic"),
    )
    if len(tests.first_stages) == 1:
        return text
    label = context.get_coefficient_labels(tests.model.design)[stage.index]
    return format_markup("smallest {}, for {}", text, label)


def format_confidence_set(result: AndersonRubin) -> str:
    """Format the values that `result` does not reject, as in "0.07 to 0.14" or "every value"."""
    parts = []
    for low, high in result.intervals:
        if math.isinf(low) and math.isinf(high):
            return "every value"
        if math.isinf(low) or math.isinf(high):
            end, direction = (high, "less") if math.isinf(low) else (low, "more")
            parts.append(f"{format_significant(end, 3)} or {direction}")
            continue
        # Show at least two digits of the width.
        digits = max(3, 2 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
        parts.append(f"{format_significant(low, digits)} to {format_significant(high, digits)}")
    return ", or ".join(parts) or "no value, as happens when the instruments disagree"


def describe_instrument_conventions(context: ReportContext) -> Iterator[Text]:
    """Yield the Methods paragraphs on the instruments of `context`."""
    traits = context.inference.traits
    yield format_markup(
        "**Instruments.** The first stage has the exogenous predictors too. Residuals use the "
        "instrumented terms as observed{}. There is "
        "no *R*², analysis of variance or influence measure, since the residuals are correlated "
        "with the predictors.{}",
        "" if traits.errors_name else ", and the standard errors are those of R’s fixest",
        " HC2 and HC3 use the leverages of the second stage."
        if context.model.options.cov_type.kind in ("HC2", "HC3")
        else "",
    )
    yield format_markup(
        "**Tests of the instruments.** A first-stage *F* under {} is called weak, by Staiger and "
        "Stock’s rule of thumb. Wu–Hausman tests the first-stage residuals when they are added to "
        "least squares. The Anderson–Rubin set holds each value β at which the instruments do not "
        "predict the response less β times the instrumented term.{}",
        str(MIN_FIRST_STAGE_F),
        ""
        if "constant_variance" in traits.omitted_checks
        else " Breusch–Pagan uses the exogenous predictors and the instruments.",
    )
