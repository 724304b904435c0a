"""Notices about a mixed model's random terms."""

from collections.abc import Iterator

from reportgen.analysis.notices.separation import LabelFunction
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.group_structure import GroupStructure
from reportgen.formatting import format_list
from reportgen.formula.names import quote_name
from reportgen.formula.random_design import RandomDesign
from reportgen.models.random_effects import HasRandomEffects, RandomEffects


def iter_random_term_notices(diagnostics: Diagnostics) -> Iterator[str]:
    """Yield a sentence for each singular term and each apparent reuse of ids in `diagnostics`."""
    if isinstance(model := diagnostics.model, HasRandomEffects):
        yield from (describe_singular_term(e, str) for e in model.random_effects if e.is_singular)
        for outer, inner in diagnostics.get(GroupStructure).find_reused_ids():
            yield describe_reused_ids(outer, inner, str)


def describe_reused_ids(outer: RandomDesign, inner: RandomDesign, label: LabelFunction) -> str:
    """Say that the ids of `inner` recur in `outer`. `label` maps a column to its display label."""
    outer_name, inner_name = (_format_group(random, label) for random in (outer, inner))
    outer_code, inner_code = (
        ":".join(map(quote_name, random.term.group.columns)) for random in (outer, inner)
    )
    return (
        f"The same {inner.level_count} ids of {inner_name} recur across the levels of "
        f"{outer_name}, so the model treats the two as crossed. If each {outer_name} has its "
        f"own, write (1 | {outer_code}/{inner_code}) instead."
    )


def describe_singular_term(effects: RandomEffects, label: LabelFunction) -> str:
    """Name the singular part of `effects`. `label` maps a column to its display label."""
    random = effects.design
    names = [
        "slope of " + " × ".join(variable.format_label(label) for variable, _ in column.parts)
        for column in random.coding.columns
    ]
    names = ["intercept", *names] if random.term.intercept else names
    group = _format_group(random, label)
    if zero_names := [name for name, sd in zip(names, effects.sds, strict=True) if sd == 0]:
        return (
            f"The fit is singular: the variance of the {format_list(dict.fromkeys(zero_names))} "
            f"between levels of {group} is estimated as 0, since they differ no more than "
            "sampling error would make them."
        )
    relation = "perfectly correlated" if len(names) == 2 else "linearly dependent"
    return (
        f"The fit is singular: between levels of {group}, the {format_list(dict.fromkeys(names))} "
        f"are estimated to be {relation}, since the data cannot separate them."
    )


def _format_group(random: RandomDesign, label: LabelFunction) -> str:
    return " × ".join(map(label, random.term.group.columns))
