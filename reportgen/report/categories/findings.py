"""Sentences on a response with categories."""

from collections.abc import Iterator
from itertools import groupby

from reportgen.analysis.categories.findings import (
    CategoryShares,
    ClassificationAccuracy,
    FocalProbabilities,
    FocalRatios,
    OutcomeRatios,
    ProbabilityRange,
)
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.report.categories.wording import CategoryFormatter
from reportgen.report.findings.base import (
    render_apa_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.journal_statistics import format_change
from reportgen.report.prose.multiple_comparisons import format_interval_method
from reportgen.report.prose.wording import EffectFormatter, format_sentence

_MAX_CATEGORIES_LISTED = 12


def _describe_shares(finding: CategoryShares, formatter: EffectFormatter, is_past: bool) -> Text:
    levels, verb = list(map(truncate_name, finding.levels)), "were" if is_past else "are"
    if len(levels) > _MAX_CATEGORIES_LISTED:
        span = "" if finding.reference else f", from {levels[0]} to {levels[-1]}"
        return f"There {verb} {len(levels)} categories of {formatter.response}{span}."
    items = [
        format_markup("{} (*n* = {}; {})", level, f"{count:,}", f"{share:.1%}")
        if is_past
        else f"{level} ({share:.1%})"
        for level, count, share in zip(levels, finding.counts, finding.shares, strict=True)
    ]
    listed = format_list(
        ["{}"] * len(items), len(items), serial_comma=formatter.context.number_style.apa
    )
    order = "" if finding.reference else ", from the lowest,"
    return format_markup(
        "The categories of {}{} {} {}.",
        formatter.response,
        order,
        verb,
        format_markup(listed, *items),
    )


@render_sentences.register
def _describe_category_shares(
    finding: CategoryShares, formatter: EffectFormatter
) -> Iterator[Text]:
    yield _describe_shares(finding, formatter, is_past=False)
    if finding.reference:
        yield f"The reference category is {truncate_name(finding.reference)}."


@render_apa_sentences.register
def _describe_apa_shares(finding: CategoryShares, formatter: EffectFormatter) -> Iterator[Text]:
    yield _describe_shares(finding, formatter, is_past=True)
    if finding.reference:
        yield f"The reference category was {truncate_name(finding.reference)}."


@render_paper_sentences.register
def _describe_paper_shares(finding: CategoryShares, formatter: EffectFormatter) -> Iterator[Text]:
    yield _describe_shares(finding, formatter, is_past=True)  # Methods names the reference


@render_sentences.register
def _describe_classification(
    finding: ClassificationAccuracy, formatter: EffectFormatter
) -> Iterator[Text]:
    context = formatter.context
    yield (
        "The most probable category is the observed one for "
        f"{context.format_percentage(finding.accuracy)} of the fitted {context.noun.plural}. "
        f"Always choosing {truncate_name(finding.commonest)} would be right for "
        f"{context.format_percentage(finding.commonest_share)}."
    )


@render_paper_sentences.register
def _omit_classification(_: ClassificationAccuracy, __: EffectFormatter) -> Iterator[Text]:
    yield from ()


def _format_contrast(
    detail: OutcomeRatios, formatter: EffectFormatter, values: tuple[float, float] | None, name: str
) -> str:
    """Format the change in the predictor of `detail`: between `values`, or else its increment."""
    if values is None:
        assert detail.increment is not None
        return formatter.format_increment(detail.increment, detail.predictor, name)
    level, baseline = (
        CategoryFormatter(formatter.context).format_cell(detail.predictor, v) for v in values
    )
    return f"{level} against {baseline}"


def _describe_ratios(
    detail: OutcomeRatios, formatter: EffectFormatter, name: str = ""
) -> Iterator[Text]:
    """Yield a sentence for each contrast in `detail`. A `name` adds the p-values too."""
    words = CategoryFormatter(formatter.context)
    for values, items in groupby(detail.changes, lambda item: item.values):
        clauses: list[Text] = []
        for item in items:
            outcome, estimates = words.format_category(item.outcome), item.change.estimates
            subject = f"the odds of {outcome} rather than {words.reference} are"
            p_value = formatter.context.format_p_value(estimates.p_value[0])
            clauses.append(
                format_markup(
                    "{} {}{}",
                    f"those of {outcome}" if clauses else subject,
                    formatter.format_change(estimates),
                    format_markup(", {}", p_value) if name else "",
                )
            )
        contrast = _format_contrast(detail, formatter, values, name)
        yield format_markup("For {}, {}.", contrast, join_text(clauses, "; "))


@render_sentences.register
def _describe_outcome_ratios(detail: OutcomeRatios, formatter: EffectFormatter) -> Iterator[Text]:
    return _describe_ratios(detail, formatter)


@render_apa_sentences.register
def _describe_apa_ratios(detail: OutcomeRatios, formatter: EffectFormatter) -> Iterator[Text]:
    context, words = formatter.context, CategoryFormatter(formatter.context)
    for values, items in groupby(detail.changes, lambda item: item.values):
        clauses = [
            format_markup(
                "{} rather than {} were {}, {}",
                f"the odds of {words.format_category(item.outcome)}",
                words.reference,
                {"positive": "higher", "negative": "lower"}.get(
                    item.change.conclusion, "not significantly different"
                ),
                format_apa_estimate(context, item.change.estimates, "*b*"),
            )
            for item in items
        ]
        contrast = _format_contrast(
            detail, formatter, values, context.get_label(detail.predictor.name)
        )
        yield format_markup("For {}, {}.", contrast, join_text(clauses, "; "))


def _describe_adjustment(finding: FocalRatios, verb: str) -> Iterator[Text]:
    if method := finding.ratios.changes[0].change.adjustment:
        yield (
            f"For each outcome, the odds ratios {verb} adjusted for multiple comparisons by "
            f"{format_interval_method(method)}."
        )


@render_sentences.register
def _describe_focal_ratios(finding: FocalRatios, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    yield from _describe_ratios(finding.ratios, formatter, context.get_label(finding.variables[0]))
    yield f"Ranges in brackets are {context.confidence_level} confidence intervals."
    yield from _describe_adjustment(finding, "are")


@render_apa_sentences.register
def _describe_apa_focal_ratios(finding: FocalRatios, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _describe_apa_ratios(finding.ratios, formatter)
    yield from _describe_adjustment(finding, "were")


@render_paper_sentences.register
def _describe_paper_ratios(finding: FocalRatios, formatter: EffectFormatter) -> Iterator[Text]:
    words, detail = CategoryFormatter(formatter.context), finding.ratios
    label = formatter.context.get_label(detail.predictor.name)
    for values, items in groupby(detail.changes, lambda item: item.values):
        clauses = [
            format_change(
                formatter,
                item.change.estimates,
                f"for {words.format_category(item.outcome)} rather than {words.reference}",
            )
            for item in items
        ]
        contrast = _format_contrast(detail, formatter, values, label)
        yield format_markup(
            "For {}, the odds ratio was {}.",
            contrast,
            join_text(clauses, "; "),
        )
    yield from _describe_adjustment(finding, "were")


@render_sentences.register
def _describe_probability_range(
    detail: ProbabilityRange, formatter: EffectFormatter
) -> Iterator[Text]:
    words, grid = CategoryFormatter(formatter.context), detail.grid
    (predictor, *moderators), estimates = grid.predictors, grid.take_category(detail.category)
    clauses: list[tuple[str, str]] = []
    for cells in detail.cell_groups:
        items: list[str] = []
        for i in cells:
            value = formatter.format_value(predictor, grid.cells[i][0])
            position = f"for {value}" if predictor.is_factor else f"at {value}"
            if not (items or clauses):
                position = f"where {formatter.context.get_label(predictor.name)} is {value}"
            items.append(f"{words.format_probability(estimates, i)} {position}")
        condition = formatter.format_condition(moderators, grid.cells[cells[0]][1:], "is")
        clauses.append((f"if {condition}, " if condition else "", format_list(items, len(items))))
    event = words.format_event(words.levels[detail.category])
    text = "; ".join(
        f"{condition}{'it' if index else f'the adjusted probability of {event}'} is {values}"
        for index, (condition, values) in enumerate(clauses)
    )
    yield format_sentence(text)


def _describe_probabilities(
    finding: FocalProbabilities, formatter: EffectFormatter, verb: str
) -> Iterator[Text]:
    words, contrasts = CategoryFormatter(formatter.context), finding.contrasts
    (predictor,), count = contrasts.grid.predictors, len(words.levels)
    for index, (pair, categories) in enumerate(
        zip(contrasts.pairs, finding.categories, strict=True)
    ):
        level, baseline = (words.format_cell(predictor, contrasts.grid.cells[i][0]) for i in pair)
        clauses: list[str] = []
        for category in categories:
            estimates, name = contrasts.grid.take_category(category), words.levels[category]
            first, second = (words.format_probability(estimates, i) for i in pair)
            difference = contrasts.differences.take([index * count + category])
            values = f"{first} against {second}"
            subject = "that"
            if not clauses:
                subject, values = (
                    "The adjusted probability",
                    f"{first} for {level} against {second} for {baseline}",
                )
            event = words.format_category(name) if clauses else words.format_event(name)
            clauses.append(
                f"{subject} of {event} {verb} {values}, "
                f"{words.format_probability_difference(difference, is_brief=bool(clauses))}"
            )
        if clauses:
            yield f"{'; '.join(clauses)}."


@render_sentences.register
def _describe_focal_probabilities(
    finding: FocalProbabilities, formatter: EffectFormatter
) -> Iterator[Text]:
    return _describe_probabilities(finding, formatter, "is")


@render_apa_sentences.register
def _describe_apa_probabilities(
    finding: FocalProbabilities, formatter: EffectFormatter
) -> Iterator[Text]:
    return _describe_probabilities(finding, formatter, "was")
