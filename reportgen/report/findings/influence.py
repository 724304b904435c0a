"""Sentences on unusual rows, and on the refit without the most influential ones."""

from collections.abc import Iterator

from reportgen.analysis.findings.influence import MAX_ROWS_NAMED, SensitivityToRows, UnusualRows
from reportgen.analysis.model_checking.sensitivity import ChangedTest
from reportgen.arrays import IntArray
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import render_sentences
from reportgen.report.prose.wording import EffectFormatter, format_sentence

_MAX_CHANGES = 4
_TEST_TEMPLATES = {
    "effect": "{}",
    "main effect": "the main effect of {}",
    "all terms": "the joint test of all terms in {}",
    "average effect": "the average effect of {}",
}


@render_sentences.register
def _describe_unusual_rows(finding: UnusualRows, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    clauses = [
        f"{_format_rows(context, rows)} {'has' if len(rows) == 1 else 'have'} {description}"
        for rows, description in (
            (finding.large_residual_indices, "a large residual"),
            (finding.high_leverage_indices, "a high leverage"),
        )
        if len(rows)
    ]
    sentence = (
        ", and ".join(clauses)
        or f"no {context.row_noun.singular} has a large residual or a high leverage"
    )
    if finding.only_residual is not None:
        residual = context.format_number(finding.only_residual, "statistic")
        sentence += f", {residual} standard errors from its fit"
    if finding.is_outlier:
        sentence += ", which is a significant outlier"
    elif finding.is_outlier is not None:
        sentence += ", which is not a significant outlier"
    yield format_sentence(sentence)


def _format_rows(context: ReportContext, indices: IntArray) -> str:
    if len(indices) <= MAX_ROWS_NAMED:
        return context.format_rows(indices)
    proportion = len(indices) / context.model.design.sample.distinct_row_count
    return f"{context.row_noun.format_count(len(indices))} ({proportion:.1%})"


@render_sentences.register
def _describe_sensitivity(finding: SensitivityToRows, formatter: EffectFormatter) -> Iterator[Text]:
    context, sensitivity = formatter.context, finding.sensitivity
    rows = context.format_rows(sensitivity.row_indices)
    if context.analysis.inputs.resolved.roles.frequencies:
        quantifier = "each of " if len(sensitivity.row_indices) > 1 else ""
        rows = f"one observation from {quantifier}{rows}"
    clauses = list(_iter_test_clauses(context, finding.changed_tests))
    if focal := context.analysis.effects.focal_predictor:
        label = context.get_label(focal.name)
        outcome = ", and ".join(clauses) or f"the conclusions on {label} are the same"
    elif finding.has_significant_predictor:
        outcome = ", and ".join(clauses) or "the same predictors are significant"
    else:
        outcome = ", and ".join(clauses) or "there is still no significant predictor"
    yield f"Without {rows}, the most influential, {outcome} at {context.alpha_text}."
    if changes := dict.fromkeys(
        f"{_format_coefficient(context, index)} {sensitivity.coefficient_changes[index]}"
        for index in finding.coefficient_indices
    ):
        qualifier = "" if clauses else ", however"
        yield f"Among the single coefficients{qualifier}, {format_list(changes, _MAX_CHANGES)}."


def _format_coefficient(context: ReportContext, index: int) -> str:
    """Name coefficient `index` without formula syntax."""
    design, names = context.model.design, []
    for variable, part in design.get_model_column(index).parts:
        name = context.format_plain_variable(variable)
        if variable.key in design.factors:
            name += f" ({truncate_name(part)})"
        names.append(name)
    return " × ".join(names)


def format_test_name(context: ReportContext, test: ChangedTest) -> str:
    """Return the name of the effect that `test` is of, with the labels of `context`."""
    if test.pair:
        level, reference = map(truncate_name, test.pair)
        return f"the comparison of {context.get_label(test.names[0])} {level} with {reference}"
    return _TEST_TEMPLATES[test.role].format(" × ".join(map(context.get_label, test.names)))


def _iter_test_clauses(context: ReportContext, tests: list[ChangedTest]) -> Iterator[str]:
    """Yield a clause on the `tests` that gain significance, and one on those that lose it."""
    names_by_verb: dict[str, list[str]] = {}
    for test in tests:
        name = format_test_name(context, test)
        names_by_verb.setdefault("gain" if test.gains_significance else "lose", []).append(name)
    for verb, names in names_by_verb.items():
        inflected_verb = f"{verb}s" if len(names) == 1 else verb
        yield f"{format_list(names, _MAX_CHANGES)} {inflected_verb} significance"
