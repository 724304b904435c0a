"""The notes that say how an estimate treats the variables that a table or figure does not show."""

from collections.abc import Collection, Iterable, Iterator

from reportgen.formatting import format_list
from reportgen.report.context import ReportContext

_MAX_NAMES = 4


def describe_reference_grid(
    context: ReportContext, shown: Iterable[Collection[str]]
) -> Iterator[str]:
    """Yield the note on the predictors of `context` that are missing from a set in `shown`."""
    predictors = context.analysis.effects.predictors
    hidden = [predictors[name] for names in shown for name in predictors if name not in names]
    clauses = []
    if not all(predictor.is_factor for predictor in hidden):
        clauses.append("other numbers are held at their means")
    if any(predictor.is_factor for predictor in hidden):
        clauses.append("other factors are averaged over their levels")
    if clauses:
        yield f"{', and '.join(clauses).capitalize()}."


def describe_mean_averaging(
    context: ReportContext, shown: Collection[Collection[str]]
) -> Iterator[str]:
    """Yield the notes on the means in `context`, each at the variables of a set in `shown`."""
    effects, noun = context.analysis.effects, context.noun.plural
    focal_names = {effects.focal_predictor.name} if effects.focal_predictor else set()
    if effects.has_balanced_means or not effects.has_means:
        yield from describe_reference_grid(context, (s for s in shown if {*s} != focal_names))
        if focal_names in list(map(set, shown)) and len(effects.predictors) > 1:
            label = context.get_label(*focal_names)
            yield f"The overall estimates for {label} leave the covariates as observed."
        return
    held: set[str] = set()
    has_observed = False
    for names in map(set, shown):
        fixed = effects.grid.find_fixed_names([dict.fromkeys(names, 0.0)], names != focal_names)
        held |= fixed - names
        has_observed |= bool(effects.predictors.keys() - fixed)
    if has_observed:
        yield f"Estimates are averaged over the {noun}."
    predictors = [predictor for name, predictor in effects.predictors.items() if name in held]
    clauses = []
    if numbers := [context.get_label(p.name) for p in predictors if not p.is_factor]:
        position = "is at its mean" if len(numbers) == 1 else "are at their means"
        clauses.append(f"{format_list(numbers, _MAX_NAMES)} {position}")
    if factors := [context.get_label(p.name) for p in predictors if p.is_factor]:
        clauses.append(f"the levels of {format_list(factors, _MAX_NAMES)} have equal weight")
    if clauses:
        relation = "an interacting or nested" if effects.grid.nested_groups else "an interacting"
        yield f"Where {relation} variable is not shown, {', and '.join(clauses)}."
