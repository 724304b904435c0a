"""Sentences on the steps of a hierarchical regression."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.comparison.hierarchical_regression import ModelStep
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext

_MAX_TERMS_LISTED = 6
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def describe_steps(context: ReportContext, steps: Sequence[ModelStep]) -> Iterator[Text]:
    """Yield the terms added, ΔR² and test for each of `steps`, with the labels of `context`."""
    step_count = dict(enumerate(_NUMBER_WORDS, 1)).get(len(steps), len(steps))
    yield f"The terms were entered in {step_count} {'steps' if len(steps) > 1 else 'step'}."
    for step in steps:
        names = [
            f"the {context.format_plain_term(term)} interaction"
            if len(term.variables) > 1
            else context.format_plain_term(term)
            for term in step.terms
        ]
        title = f" ({step.title})" if step.title else ""
        added = format_list(names, _MAX_TERMS_LISTED, serial_comma=context.number_style.apa)
        yield format_markup(
            "Step {}{} added {}, {}.",
            f"{step.number}",
            title,
            added,
            _format_step_result(context, step),
        )


def _format_step_result(context: ReportContext, step: ModelStep) -> Text:
    if not step.test.df:
        return "which the model could not tell from what it already held"
    change = format_markup("Δ*R*² = {}", context.format_number(step.r_squared_change, "fraction"))
    has_r_squared = not np.isnan(step.r_squared_change)
    if np.isnan(step.test.p_value):
        return format_markup(
            "for which there is no test{}", format_markup(", {}", change) if has_r_squared else ""
        )
    is_significant = step.test.p_value < context.config.alpha
    if context.model.design.formula.instruments:  # two stages do not maximise the fit
        verb = "was" if is_significant else "was not"
        return format_markup(
            "which {} a significant step, {}", verb, context.format_test(step.test)
        )
    verdict = "significantly improved" if is_significant else "did not significantly improve"
    change_text = format_markup("{}, ", change) if has_r_squared else ""
    return format_markup(
        "which {} the fit, {}{}", verdict, change_text, context.format_test(step.test)
    )
