"""Phrases for the estimates, comparisons and tests from which findings are composed."""

from collections.abc import Sequence

from reportgen.analysis.findings.conclusions import (
    ChangeSelection,
    Comparison,
    Conditions,
    PairCounts,
    Verdict,
)
from reportgen.analysis.findings.evidence import Evidence
from reportgen.analysis.findings.scope import HeldVariables, Scope
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count, format_list
from reportgen.report.context import ReportContext
from reportgen.report.prose.multiple_comparisons import compares_with_reference
from reportgen.report.prose.wording import EffectFormatter


def format_predictor_name(context: ReportContext, evidence: Evidence) -> str:
    """Return the label in `context` of the predictor or composite term of `evidence`."""
    if evidence.composite:
        return context.format_plain_variable(evidence.composite)
    return context.get_label(evidence.predictor.name)


def format_scope(context: ReportContext, scope: Scope) -> str:
    """Return the words for `scope` that start a sentence, such as "on average, ", or ""."""
    if scope.cut:
        return f"by {context.format_plain_variable(scope.cut)}, "
    if scope.averaged_names:
        return f"on average over {format_list(map(context.get_label, scope.averaged_names))}, "
    return "on average, " if scope.is_average else ""


def format_conditions(formatter: EffectFormatter, conditions: Conditions, verb: str) -> str:
    """Format `conditions` with `verb` and `formatter`, as in "sex is male and age is 40"."""
    moderators, values = zip(*conditions, strict=True)
    return formatter.format_condition(moderators, values, verb)


def format_changes(
    formatter: EffectFormatter, changes: ChangeSelection, quantity: str = "difference"
) -> str:
    """Format the significant `changes` with their conditions, and name the other conditions.

    `quantity` is the noun for one change, such as "slope".
    """
    first = changes.significant[0]
    if not first.conditions:
        return formatter.format_change(first.estimates)
    format_clauses = _format_by_moderator if len(first.conditions) == 1 else _format_by_cell
    text, nonsignificant_conditions = format_clauses(formatter, changes)
    if changes.nonsignificant:
        text += f"; the {quantity} is not significant where {nonsignificant_conditions}"
    return f"{text}; the rest lie between these" if changes.bounds_omitted else text


def _format_by_moderator(formatter: EffectFormatter, changes: ChangeSelection) -> tuple[str, str]:
    first, *others = changes.significant
    condition = format_conditions(formatter, first.conditions, "is")
    clauses = [f"{formatter.format_change(first.estimates)} where {condition}"]
    moderator = first.conditions[0][0]
    for change in others:
        value = change.conditions[0][1]
        if moderator.is_factor:
            condition = f"for {formatter.format_level(moderator, moderator.levels[int(value)])}"
        else:
            condition = f"at {formatter.format_value(moderator, value)}"
        clauses.append(f"{formatter.format_change(change.estimates, brief=True)} {condition}")
    values = (formatter.format_value(*change.conditions[0]) for change in changes.nonsignificant)
    label = formatter.context.get_label(moderator.name)
    return format_list(clauses), f"{label} is {format_list(values, conjunction='or')}"


def _format_by_cell(formatter: EffectFormatter, changes: ChangeSelection) -> tuple[str, str]:
    clauses = (
        f"{formatter.format_change(change.estimates, brief=i > 0)} where "
        f"{format_conditions(formatter, change.conditions, 'is')}"
        for i, change in enumerate(changes.significant)
    )
    conditions = (format_conditions(formatter, c.conditions, "is") for c in changes.nonsignificant)
    return "; ".join(clauses), ", or where ".join(conditions)


def format_pair(formatter: EffectFormatter, comparison: Comparison) -> tuple[str, str]:
    """Return the labels, by `formatter`, of the level and the baseline of `comparison`."""
    return (
        formatter.format_level(comparison.factor, comparison.level),
        formatter.format_level(comparison.factor, comparison.baseline),
    )


def format_testable_pair_count(context: ReportContext, counts: PairCounts) -> str:
    """Format `counts` as in "6 pairs", or "5 testable pairs" if not all are.

    If `context` compares levels only with the reference, the phrase says so.
    """
    text = format_count(counts.testable, "pair" if counts.are_all_testable else "testable pair")
    return f"{text} with the reference level" if compares_with_reference(context) else text


def format_significance(verdict: Verdict) -> str:
    """Return "was significant" or "was not significant" for `verdict`."""
    return "was significant" if verdict.is_significant else "was not significant"


def join_clauses(clauses: Sequence[Text], separator: str = "; ") -> Text:
    """Join `clauses` into a series. The default `separator` suits clauses that contain commas."""
    if len(clauses) < 3:
        return join_text(clauses, ", and " if separator == "; " else " and ")
    return join_text([*clauses[:-1], format_markup("and {}", clauses[-1])], separator)


def format_held_variables(formatter: EffectFormatter, held: HeldVariables, verb: str) -> str:
    """Format `held` with `verb` to end a clause: ", where age is at its mean (41)", or ""."""
    get_label, text = formatter.context.get_label, ""
    if conditions := format_list(
        f"{get_label(p.name)} {verb} at its mean ({formatter.format_value(p, p.mean)})"
        for p in held.at_means
    ):
        text += f", where {conditions}"
    if names := format_list(get_label(p.name) for p in held.averaged):
        text += f", on average over {names}"
    return text
