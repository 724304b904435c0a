"""Cells and notes of journal-style regression tables, following the `table` config settings."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import NumberKind, format_list
from reportgen.formula.design import Design
from reportgen.formula.terms import Term
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext

DASH, DASH_NOTE = "—", "A dash marks what a model cannot estimate."
_MAX_NOTE_ITEMS = 12
_MIN_FIXED_POINT_RATIO = 1e-5  # smaller limits are formatted to significant digits


@immutable
class JournalStyle:
    """Formats cells and notes with the configured significance stars and decimal places."""

    context: ReportContext

    @property
    def _significance_levels(self) -> list[float]:
        return sorted(set(self.context.config.table_settings.stars), reverse=True)

    def format_stars(self, p_value: float) -> str:
        """Return one asterisk for each significance level that `p_value` is below."""
        return "*" * sum(bool(p_value < level) for level in self._significance_levels)

    def build_number_cell(
        self, value: float, p_value: float = np.nan, bracketed: bool = False
    ) -> Cell:
        """Build a cell of `value` with stars for `p_value`, in parentheses if `bracketed`."""
        stars = self.format_stars(p_value)
        digits = self.context.config.table_settings.digits
        return Cell(float(value), mark=stars, bracketed=bracketed, decimals=digits)

    def build_ratio_cells(
        self, value: float, low: float, high: float, p_value: float
    ) -> tuple[Cell, str]:
        """Build a cell of the ratio `value` with stars for `p_value`, and its interval as text.

        The limits `low` and `high` have the same number of decimals as `value`.
        """
        number_style = self.context.number_style
        decimals = self.context.config.table_settings.digits
        if decimals is None and _MIN_FIXED_POINT_RATIO < low < high < np.inf:
            # Show two significant digits of the interval's width and one of its lower limit.
            decimals = max(2, -math.floor(math.log10(min((high - low) / 10, low))))
        limits = (
            number_style.format(limit, "rough")
            if decimals is None
            else number_style.format_to_decimals(limit, "number", decimals)
            for limit in (float(low), float(high))
        )
        cell = replace(self.build_number_cell(value, p_value), kind="rough", decimals=decimals)
        return cell, "" if np.isnan(low) else f"[{', '.join(limits)}]"

    def build_metric_cell(self, value: float, kind: NumberKind) -> Cell:
        """Build a cell of the fit metric `value`; a `kind` of "share" prints as a fraction."""
        digits = self.context.config.table_settings.digits
        if kind == "share":
            return Cell(value, "fraction", decimals=digits)
        kind = "rough" if kind == "number" else kind
        return Cell(value, kind, decimals=digits if kind in ("rough", "ratio") else None)

    @property
    def significance_notes(self) -> tuple[Text, ...]:
        """The note that explains the significance stars; empty if stars are disabled."""
        items = [
            format_markup("{} *p* < {}", "*" * star_count, self.context.format_probability(level))
            for star_count, level in enumerate(self._significance_levels, 1)
        ]
        return (format_markup("{}.", join_text(items, ", ")),) if items else ()

    def build_reference_notes(
        self, designs: Mapping[str, Design], variable_keys: Collection[str]
    ) -> Iterator[str]:
        """Yield a note of the reference level of each factor whose key is in `variable_keys`.

        `designs` maps model names to designs. The models are named where their references differ.
        """
        models_by_reference: dict[str, dict[str, list[str]]] = {}
        for name, design in designs.items():
            for variable, level in _iter_reference_levels(design):
                if variable.key in variable_keys:
                    label = self.context.format_variable(variable)
                    models_by_reference.setdefault(label, {}).setdefault(level, []).append(name)
        items = []
        for factor, models_by_level in models_by_reference.items():
            for level, names in models_by_level.items():
                if level:
                    qualifier = f" in {format_list(names)}" if len(models_by_level) > 1 else ""
                    items.append(f"{factor}, {level}{qualifier}")
        yield from _format_list_note("Reference level", items)

    def build_unit_notes(self, terms: Iterable[Term]) -> Iterator[str]:
        """Yield a note of the units of the columns in `terms`, needed to interpret their slopes."""
        context, names = self.context, dict.fromkeys(c for term in terms for c in term.columns)
        items = [f"{context.get_label(n)}, {unit}" for n in names if (unit := context.get_unit(n))]
        yield from _format_list_note("Unit", items)


def _format_list_note(noun: str, items: list[str]) -> Iterator[str]:
    if not items:
        return
    if len(items) > _MAX_NOTE_ITEMS:
        items = [*items[:_MAX_NOTE_ITEMS], "and others"]
    heading = f"{noun}s" if len(items) > 1 else noun
    yield f"{heading}: {'; '.join(items)}."


def _iter_reference_levels(design: Design) -> Iterator[tuple[FormulaVariable, str]]:
    """Yield each factor of `design` and its reference level, "" if that level has a coefficient.

    Boolean conditions are skipped, because their reference is implicit.
    """
    coded_levels: dict[str, set[str]] = {}
    for variable, part in (pair for column in design.coding.columns for pair in column.parts):
        coded_levels.setdefault(variable.key, set()).add(part)
    for variable in design.formula.variables:
        factor = design.factors.get(variable.key)
        if factor and (variable.expression.column or variable.factor):
            level = factor.levels[factor.reference]
            if level in coded_levels.get(variable.key, {level}):
                yield variable, ""
            else:
                yield variable, "the average level" if factor.sum_coded else truncate_name(level)
