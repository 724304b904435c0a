"""The split of a report's inputs into the groups of `by`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.inputs.new_data import (
    format_ungrouped_notice,
    select_group_rows,
    select_ungrouped_rows,
    subset_sheet,
)
from reportgen.analysis.inputs.resolution import ResolvedConfig
from reportgen.arrays import BoolArray, IntArray, combine_codes
from reportgen.data.dataset import (
    CategoricalColumn,
    Dataset,
    NumericColumn,
    to_categorical,
)
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.formula.follow_up import find_response_references
from reportgen.formula.sample import Sample, select_rows


def iter_groups(inputs: Inputs) -> Iterator[Inputs]:
    """Yield the inputs of each observed combination of `by` levels, or `inputs` without `by`."""
    if not (by := inputs.resolved.by):
        yield inputs
        return
    columns = [to_categorical(inputs.dataset.columns[name]) for name in by]
    grouped_rows = np.flatnonzero(~np.any([column.missing for column in columns], axis=0))
    if not len(grouped_rows):
        empty = format_list((f'"{name}"' for name in by), conjunction="or")
        raise ReportError(
            f"{empty} is empty in every row. Use `by` columns that have values.", key=("by",)
        )
    codes = combine_codes(
        np.zeros(len(grouped_rows), int), *(column.codes[grouped_rows] for column in columns)
    )
    where_mask = _compute_where_mask(inputs)
    sorted_rows = grouped_rows[np.argsort(codes, kind="stable")]
    groups = {
        tuple(column.levels[column.codes[rows[0]]] for column in columns): rows
        for rows in np.split(sorted_rows, np.bincount(codes).cumsum()[:-1])
        if where_mask[rows].any()
    }
    new_rows = {levels: select_group_rows(inputs.new_rows, by, levels) for levels in groups}
    notices = inputs.dataset.notices
    if ungrouped_count := len(inputs.dataset) - len(grouped_rows):
        count_text = format_count(ungrouped_count, "row")
        by_text = format_list(by, conjunction="or")
        notices += (f"No group's report has the {count_text} with no {by_text}.",)
    if ungrouped := select_ungrouped_rows(inputs.new_rows, new_rows.values()):
        notices += (format_ungrouped_notice(ungrouped, by),)
    ungrouped_sheet = subset_sheet(inputs.sheet, ungrouped)
    largest = max(groups.values(), key=len, default=None)
    dataset = replace(inputs.dataset, notices=notices)
    means = dict(_iter_predictor_means(inputs, where_mask))
    resolved = inputs.resolved
    references = {
        **find_response_references(resolved.formula, dataset),
        **resolved.roles.references,
    }
    resolved = replace(resolved, roles=replace(resolved.roles, references=references))
    stale_groups = _find_stale_groups(inputs, groups, where_mask)
    other_groups = {
        key: {group.levels: group for group in iter_groups(other)}
        for key, other in inputs.other_responses.items()
    }
    for levels, rows in groups.items():
        yield replace(
            inputs,
            dataset=_drop_unused_id_levels(dataset.take(rows), inputs.resolved),
            resolved=resolved,
            levels=levels,
            new_rows=new_rows[levels],
            sheet=subset_sheet(inputs.sheet, new_rows[levels]),
            ungrouped_sheet=ungrouped_sheet if rows is largest else None,
            test_rows=select_group_rows(inputs.test_rows, by, levels),
            pooled_means=means,
            other_responses={key: other[levels] for key, other in other_groups.items()},
            stale_at=stale_groups.get(levels, ""),
        )


def _find_stale_groups(
    inputs: Inputs, groups: Mapping[tuple[str, ...], IntArray], where_mask: BoolArray
) -> Mapping[tuple[str, ...], str]:
    if inputs.time_index is None:
        return {}
    from reportgen.analysis.inputs.stale_groups import find_stale_groups

    names = inputs.resolved.formula.response.expression.columns
    has_response = ~np.any([inputs.dataset.columns[name].missing for name in names], axis=0)
    is_usable = where_mask & has_response
    return find_stale_groups(Sample(inputs.dataset), inputs.time_index, is_usable, groups)


def _iter_predictor_means(inputs: Inputs, mask: BoolArray) -> Iterator[tuple[str, float]]:
    for name in inputs.resolved.formula.predictor_columns:
        column = inputs.dataset.columns[name]
        if isinstance(column, NumericColumn) and (nonmissing := mask & ~column.missing).any():
            yield name, float(column.values.mean(where=nonmissing))


def _compute_where_mask(inputs: Inputs) -> BoolArray:
    """Return a mask of the rows that meet `where`, so that groups with none can be skipped."""
    mask = np.zeros(len(inputs.dataset), bool)
    mask[select_rows(inputs.dataset, (), inputs.resolved.where, (), None).locate()] = True
    if not mask.any():
        raise ReportError(
            "no row meets this condition. Make `where` less restrictive.", key=("where",)
        )
    return mask


def _drop_unused_id_levels(dataset: Dataset, resolved: ResolvedConfig) -> Dataset:
    """Drop other groups' id levels, which would make each group as large as the full table."""
    model_columns = {*resolved.formula.columns, *(resolved.where.columns if resolved.where else ())}
    model_columns.update(resolved.holdout.columns if resolved.holdout else ())
    for spec in resolved.comparison_specs.values():
        model_columns.update(
            *(expression.columns for expression in (spec.formula, spec.where) if expression)
        )
    columns = dict(dataset.columns)
    for name in filter(None, {resolved.id, *resolved.clusters, *resolved.by} - model_columns):
        if isinstance(column := columns[name], CategoricalColumn):
            used_codes = np.unique(column.codes[column.codes >= 0])
            codes = np.where(column.codes < 0, -1, np.searchsorted(used_codes, column.codes))
            levels = tuple(column.levels[i] for i in used_codes)
            values = None if column.level_values is None else column.level_values[used_codes]
            columns[name] = replace(column, codes=codes, levels=levels, level_values=values)
    return replace(dataset, columns=columns)
