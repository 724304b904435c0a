"""Counts of the units, such as patients, that have several observations each."""

import numpy as np

from reportgen.analysis.descriptives.units import find_assigned_units, group_rows
from reportgen.arrays import IntArray
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.nouns import find_group_noun
from reportgen.report.context import ReportContext


@immutable
class UnitCounter:
    """Counts the units that `columns` identify, which are called `plural`."""

    columns: tuple[str, ...]
    plural: str

    @property
    def header(self) -> str:
        return self.plural[0].upper() + self.plural[1:]

    def count_units(self, rows: Sample, level_codes: IntArray, level_count: int) -> IntArray:
        """Count the units of `rows` at each of `level_count` levels, given as `level_codes`."""
        if not len(rows):
            return np.zeros(level_count, np.intp)
        return group_rows(rows, self.columns).count_by_level(level_codes, level_count)


def find_unit_counter(context: ReportContext) -> UnitCounter | None:
    """Return a counter of the units of `context` in which the focal predictor is constant."""
    name = context.model.options.focal_predictor
    resolved, rows = context.analysis.inputs.resolved, context.model.design.sample
    if name is None or (units := find_assigned_units(resolved, rows, name)) is None:
        return None
    noun = (
        find_group_noun(context.get_label(units.columns[-1])) if len(units.columns) == 1 else None
    )
    if noun:
        return UnitCounter(units.columns, noun.plural)
    if units.columns == tuple(resolved.repeated_columns[:1]):
        return UnitCounter(units.columns, "subjects")
    label = " × ".join(map(context.get_label, units.columns))
    return UnitCounter(units.columns, f"groups of {label}")
