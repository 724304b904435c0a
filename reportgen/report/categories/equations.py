"""Tables and figures of one linear predictor, repeated for each equation of a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from reportgen.analysis.categories.results import get_equation_analyses
from reportgen.document.plots import Figure
from reportgen.document.report import Block, Paragraph
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Column, Entry, Table
from reportgen.document.text import format_markup, to_plain_text
from reportgen.report.context import N, ReportContext
from reportgen.report.response import BlockBuilder

_MAX_FIGURES = 6


def get_equation_contexts(context: ReportContext) -> dict[str, ReportContext]:
    """Return a context for each equation of `context`, by outcome; none if it has one equation."""
    equations = get_equation_analyses(context.analysis)
    return {outcome: replace(context, analysis=analysis) for outcome, analysis in equations.items()}


def build_for_equations(context: ReportContext, build: BlockBuilder) -> Iterator[Block]:
    """Yield what `build` gives for `context` or, if that has several equations, for each of them.

    Their tables are stacked, and a paragraph that they share is given once.
    """
    if not (contexts := get_equation_contexts(context)):
        yield from build(context)
        return
    tables: dict[str, dict[str, Table]] = {}
    paragraphs, figures, others = [], [], []
    for index, (outcome, equation) in enumerate(contexts.items(), 1):
        for block in build(equation):
            if isinstance(block, Table):
                caption = to_plain_text(block.caption).replace(equation.event_suffix, "")
                tables.setdefault(block.name, {})[outcome] = replace(block, caption=caption)
            elif isinstance(block, Figure):
                figures.append(replace(block, name=f"{block.name}-outcome-{index}"))
            elif isinstance(block, Paragraph):
                paragraphs.append(block)
            else:
                others.append(block)
    yield from (*others, *figures[:_MAX_FIGURES], *dict.fromkeys(paragraphs))
    yield from (_stack_tables(context, parts) for parts in tables.values())


def describe_reference(context: ReportContext) -> str:
    """Return the table note that names the reference category of `context`."""
    assert context.model.design.categories is not None
    reference = truncate_name(context.model.design.categories.reference_level)
    return f"The odds are of each outcome rather than {reference}."


def _stack_tables(context: ReportContext, tables: Mapping[str, Table]) -> Table:
    """Return `tables` one below another. Their headings, or else a column, name the outcomes."""
    has_headings = any(cell.indented for t in tables.values() for cell in t.columns[0].to_cells())
    parts = list(_iter_named_headings(tables) if has_headings else tables.values())
    stub: list[Entry] = []
    groups: list[str | None] = []
    for outcome, table in zip(map(truncate_name, tables), parts, strict=True):
        stub += [outcome, *[""] * (len(table) - 1)]
        groups += [outcome if has_headings else None, *[outcome] * (len(table) - 1)]
    # A column that is empty for one outcome may be absent from its table.
    template = max(parts, key=lambda table: len(table.columns))
    columns = [_stack_column(column, parts) for column in template.columns]
    notes = dict.fromkeys([describe_reference(context), *(n for t in parts for n in t.notes)])
    return replace(
        template,
        columns=tuple(columns) if has_headings else (Column("Outcome", "text", stub), *columns),
        notes=tuple(notes),
        rules_above=frozenset(accumulate(map(len, parts[:-1]))),
        row_groups=groups,
        ranking=None,
    )


def _iter_named_headings(tables: Mapping[str, Table]) -> Iterator[Table]:
    """Yield `tables` with the outcome in each heading. Counts of the sample are given once."""
    for index, (outcome, table) in enumerate(tables.items()):
        counts = next((c.entries for c in table.columns if c.header == N), [])
        sample_size = sum(isinstance(count, int | float) and count >= 0 for count in counts)
        start = sample_size + 1 if sample_size else 0
        labels: list[Entry] = [
            format_markup("{}: {}", truncate_name(outcome), entry)
            if row >= start and isinstance(entry, str | tuple)
            else entry
            for row, entry in enumerate(table.columns[0].entries)
        ]
        columns = replace(table.columns[0], entries=labels), *table.columns[1:]
        rows = range(start if index else 0, len(table))
        yield replace(table, columns=tuple(column.take(rows) for column in columns))


def _stack_column(template: Column, tables: Sequence[Table]) -> Column:
    entries: list[Entry] = []
    errors: list[float] = []
    for table in tables:
        key = template.header, template.spanner
        column = next((c for c in table.columns if (c.header, c.spanner) == key), None)
        entries += [None] * len(table) if column is None else list(column.entries)
        errors += list(column.errors) if column and len(column.errors) else [np.nan] * len(table)
    return replace(template, entries=entries, errors=errors if len(template.errors) else ())
