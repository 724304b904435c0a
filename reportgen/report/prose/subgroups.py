"""The caption, labels and notes that the table and the forest plot of the subgroups share."""

from collections.abc import Iterator

from reportgen.analysis.subgroups.estimation import GroupEffect, Subgroup
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.prose.average_changes import format_source
from reportgen.report.prose.wording import EffectFormatter

_CONDITION_LABELS = {"FALSE": "no", "TRUE": "yes"}


def format_caption(context: ReportContext) -> str:
    """Return the caption of the subgroup effects of `context`."""
    source = format_source(context, context.analysis.subgroups[0].source)
    return f"Effect of {source} on {EffectFormatter(context).response} by subgroup"


def format_group(subgroup: Subgroup, group: GroupEffect) -> str:
    """Return the label of `group`, which is "no" or "yes" if `subgroup` is a condition."""
    return _CONDITION_LABELS[group.name] if subgroup.is_condition else truncate_name(group.name)


def iter_subgroup_notes(context: ReportContext) -> Iterator[str]:
    """Yield the notes on the fits and the tests of the subgroups of `context`."""
    subgroups = context.analysis.subgroups
    scope = ", for all the comparisons jointly" if len(subgroups[0].levels) > 1 else ""
    yield (
        "Each subgroup is added to the model in turn, with its interaction, which tests whether "
        f"the effect differs between its groups{scope}. Nothing here is adjusted for multiple "
        "comparisons."
    )
    names = {name for subgroup in subgroups for name in subgroup.variable.expression.columns}
    names.add(context.model.options.focal_predictor or "")
    if imputed := [name for name in context.analysis.sample.dataset.imputed if name in names]:
        labels = format_list(map(context.get_label, imputed), conjunction="or")
        yield f"Counts leave out those whose {labels} was imputed, and estimates include them."
    for subgroup in subgroups:
        if subgroup.omitted_count:
            yield (
                f"The fit for {context.format_plain_variable(subgroup.variable)} leaves out "
                f"{context.noun.format_count(subgroup.omitted_count)} because of missing values."
            )
