"""Sentences on instruments: the design, the tests, and the two checks."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.findings.instruments import (
    ExclusionRestriction,
    InstrumentDesign,
    WeakInstruments,
)
from reportgen.diagnostics.instruments import MIN_FIRST_STAGE_F, InstrumentTests
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_significant
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import (
    render_apa_sentences,
    render_brief_sentences,
    render_paper_sentences,
    render_sentences,
    render_title,
)
from reportgen.report.prose.instruments import (
    count_endogenous_terms,
    format_confidence_set,
    format_endogenous_terms,
    format_instruments,
    format_strength,
    get_instrument_noun,
)
from reportgen.report.prose.wording import EffectFormatter


@render_sentences.register
def _describe_design(finding: InstrumentDesign, formatter: EffectFormatter) -> Iterator[Text]:
    context, tests, verdict = formatter.context, finding.tests, finding.endogeneity
    strength: Text = ""
    if not (tests.is_weak or np.isnan(tests.weakest[1].statistic)):  # a warning states a weak one
        strength = format_markup(" ({})", format_strength(context, tests))
    yield format_markup("{}{}.", _format_design(context), strength)
    if verdict.is_tested:
        yield format_markup(
            "{} {} by the Wu–Hausman test: {}.",
            _format_least_squares(context, tests),
            "differs significantly" if verdict.is_significant else "does not differ significantly",
            context.format_test(verdict.test),
        )


@render_brief_sentences.register
def _omit_design(_: InstrumentDesign, __: EffectFormatter) -> Iterator[Text]:
    yield from ()  # the sentence on the exclusion restriction names the instruments


@render_paper_sentences.register
def _omit_assumption(_: ExclusionRestriction, __: EffectFormatter) -> Iterator[Text]:
    yield from ()  # Methods states it


@render_brief_sentences.register
def _omit_weakness(_: WeakInstruments, __: EffectFormatter) -> Iterator[Text]:
    yield from ()  # the failed check states it


@render_apa_sentences.register
def _describe_apa_design(finding: InstrumentDesign, formatter: EffectFormatter) -> Iterator[Text]:
    context, tests, verdict = formatter.context, finding.tests, finding.endogeneity
    if not np.isnan(tests.weakest[1].statistic):
        yield format_markup(
            "The strength of the {} for {} was {} the conventional minimum of {}, {}.",
            get_instrument_noun(context),
            format_endogenous_terms(context),
            "below" if tests.is_weak else "above",
            str(MIN_FIRST_STAGE_F),
            format_strength(context, tests),
        )
    if verdict.is_tested:
        yield format_markup(
            "The Wu–Hausman test {} exogeneity, {}.",
            "rejected" if verdict.is_significant else "did not reject",
            context.format_test(verdict.test),
        )
    if test := tests.robust_overidentification or tests.sargan:
        name = "A robust" if tests.robust_overidentification else "Sargan’s"
        if not np.isnan(test.statistic):
            yield format_markup(
                "{} test of the over-identifying restrictions gave {}.",
                name,
                context.format_test(test),
            )
    if not tests.is_weak:  # the warning states the set
        yield from _describe_confidence_set(context, tests, "covered")


def _format_design(context: ReportContext) -> str:
    plural = "s" if count_endogenous_terms(context) > 1 else ""
    return (
        f"Two-stage least squares estimates the effect{plural} of "
        f"{format_endogenous_terms(context)} "
        f"from the {get_instrument_noun(context)} {format_instruments(context)}"
    )


def _format_least_squares(context: ReportContext, tests: InstrumentTests) -> str:
    """Return the opening of the sentence on endogeneity, with any single pair of estimates."""
    (stage, *others) = tests.first_stages
    if others:
        return "Ordinary least squares"
    plain, instrumented = (
        format_significant(float(model.coef[stage.index]), 3)
        for model in (tests.least_squares.model, tests.model)
    )
    return (
        f"Ordinary least squares gives a coefficient of {plain}, against {instrumented} here, and"
    )


def _describe_confidence_set(
    context: ReportContext, tests: InstrumentTests, verb: str
) -> Iterator[str]:
    if (result := tests.anderson_rubin) is None:
        return
    label = context.get_coefficient_labels(tests.model.design)[tests.first_stages[0].index]
    subject = (
        f"The Anderson–Rubin {context.confidence_level} confidence set for the coefficient of "
        f"{label}"
    )
    yield (
        f"{subject}, which is valid with weak instruments, {verb} {format_confidence_set(result)}."
    )


@render_title.register
def _format_weak_title(_: WeakInstruments, formatter: EffectFormatter) -> str:
    return f"Weak {get_instrument_noun(formatter.context)}"


@render_sentences.register
def _describe_weak_instruments(
    finding: WeakInstruments, formatter: EffectFormatter
) -> Iterator[Text]:
    context, noun = formatter.context, get_instrument_noun(formatter.context)
    yield format_markup(
        "The {} {} weak ({}, under {}), so the estimates may be badly biased, and their usual "
        "intervals and *p*-values are unreliable.",
        noun,
        "are" if noun.endswith("s") else "is",
        format_strength(context, finding.tests),
        str(MIN_FIRST_STAGE_F),
    )
    yield from _describe_confidence_set(context, finding.tests, "includes")


@render_sentences.register
@render_apa_sentences.register
def _describe_assumption(_: ExclusionRestriction, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    verb = "are" if get_instrument_noun(context).endswith("s") else "is"
    yield (
        f"The estimates assume that {format_instruments(context)} {verb} related to "
        f"{formatter.response} only through {format_endogenous_terms(context)} and any other terms "
        "of the model, which the data cannot establish."
    )
