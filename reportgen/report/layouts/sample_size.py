"""Sentences on the size of the fitted sample."""

from collections.abc import Iterator

from reportgen.formatting import format_count, format_list
from reportgen.report.context import ReportContext
from reportgen.report.prose.random_effects import format_group_count


def describe_sample_size(context: ReportContext) -> Iterator[str]:
    """Yield a sentence that counts the fitted rows of `context`, any groups and any events."""
    design = context.model.design
    events = ""
    if design.trials is not None:
        trials = format_count(int(design.trials.sum()), "trial")
        events = f", with {format_count(int(design.y.sum()), 'event')} in {trials}"
    elif design.outcomes and context.model.scale.has_observed_mean:
        event_count = int(design.y.sum())
        events = f", with {format_count(event_count, 'event')} ({event_count / len(design.y):.1%})"
    size = context.noun.format_count(context.model.n)
    if design.formula.random:
        groupings = sorted(design.random, key=lambda random: -random.level_count)
        size += (
            f" in {format_list(dict.fromkeys(format_group_count(context, g) for g in groupings))}"
        )
    yield f"The analysis included {size}{events}."
