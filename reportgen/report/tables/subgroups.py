"""The table of the focal predictor's effect in each subgroup."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.subgroups.estimation import GroupEffect
from reportgen.document.tables import Column, Table
from reportgen.document.text import Text
from reportgen.inference.estimates import concatenate_estimates
from reportgen.report.context import N, P, ReportContext, build_estimate_columns
from reportgen.report.prose.average_changes import (
    choose_increment_size,
    format_change_label,
    get_effect_name,
    transform_changes,
)
from reportgen.report.prose.subgroups import format_caption, format_group, iter_subgroup_notes
from reportgen.report.prose.unit_counts import find_unit_counter

_MAX_ROWS = 100


def build_subgroup_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of effects and interaction tests, if `context` sets `subgroups`."""
    if not (subgroups := context.analysis.subgroups):
        return
    rows = [(s, group, level) for s in subgroups for group in s.groups for level in s.levels]
    # Each fit has its own rows, so the increment comes from the first, for all of them.
    source = subgroups[0].source
    estimates = concatenate_estimates([group.estimates for s in subgroups for group in s.groups])
    estimates = estimates.scale_by(choose_increment_size(context, source))
    interval = transform_changes(context, estimates)
    estimate, _, low, high = build_estimate_columns(context, get_effect_name(context), interval)
    names = [context.format_plain_variable(subgroup.variable) for subgroup, *_ in rows]
    is_first = [i == 0 or row[0] is not rows[i - 1][0] for i, row in enumerate(rows)]
    p_values = [
        row[0].interaction.p_value if first else None
        for row, first in zip(rows, is_first, strict=True)
    ]
    changes = [format_change_label(context, source, level, s.reference) for s, _, level in rows]
    notes = list(iter_subgroup_notes(context))
    if np.isnan(estimates.std_error).any():
        notes.append("A blank effect or interval marks what the data cannot estimate.")
    yield Table(
        "subgroups",
        format_caption(context),
        (
            Column("Subgroup", "text", names),
            Column("Group", "text", [format_group(s, group) for s, group, _ in rows]),
            *_iter_count_columns(context, [group for _, group, _ in rows]),
            Column("Change", "text", changes),
            estimate,
            low,
            high,
            Column(P, "p", p_values, "Interaction"),
        ),
        tuple(notes),
        rules_above=frozenset(i for i, first in enumerate(is_first) if first and i),
        row_limit=_MAX_ROWS,
        row_groups=names,
    )


def _iter_count_columns(context: ReportContext, groups: Sequence[GroupEffect]) -> Iterator[Column]:
    """Yield the sizes of `groups`: in any units of `context`, and in observations."""
    row_header: Text = N
    if counter := find_unit_counter(context):
        counts = [counter.count_units(g.rows, np.zeros_like(g.count_codes), 1) for g in groups]
        yield Column(counter.header, "integer", [int(count[0]) for count in counts])
        row_header = context.noun.plural.capitalize()
    yield Column(row_header, "integer", [group.row_count for group in groups])
