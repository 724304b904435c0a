"""The units, such as patients or schools, of which a table has several rows each."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.inputs.resolution import ResolvedConfig
from reportgen.arrays import IntArray, combine_codes, compress_codes
from reportgen.errors import ReportError
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.nouns import strip_id_suffix


@immutable
class Units:
    """A grouping of `rows` by the ids in `columns`.

    Attributes:
        row_indices: The rows that have every id.
        codes: The unit of each of those rows, as consecutive integers from 0.
    """

    rows: Sample
    columns: tuple[str, ...]
    row_indices: IntArray
    codes: IntArray

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def count_by_level(self, level_codes: IntArray, level_count: int) -> IntArray:
        """Count the units that have a row at each level below `level_count`.

        `level_codes` holds the level of each of `rows`.
        """
        cells = np.unique(self.codes * np.int64(level_count) + level_codes[self.row_indices])
        return np.bincount(cells % level_count, minlength=level_count)

    def select_representatives(self, name: str) -> IntArray:
        """Return the index of one row of each unit, which has a value of column `name` if any has.

        A baseline value is often written on only one of a unit's rows.
        """
        representatives = np.empty(self.count, np.intp)
        representatives[self.codes] = self.row_indices
        has_value = ~self.rows.get_column(name).missing[self.row_indices]
        representatives[self.codes[has_value]] = self.row_indices[has_value]
        return representatives

    def is_constant(self, name: str) -> bool:
        """Return whether no unit has two different values of column `name`."""
        values = self.rows.get_equality_keys(name)
        unit_values = values[self.select_representatives(name)][self.codes]
        is_missing = self.rows.get_column(name).missing[self.row_indices]
        return bool((is_missing | (values[self.row_indices] == unit_values)).all())

    def is_occasion(self, name: str) -> bool:
        """Return whether column `name` numbers each unit's rows, as a visit or a year does."""
        values, value_codes = np.unique(
            self.rows.get_equality_keys(name)[self.row_indices], return_inverse=True
        )
        if len(values) > np.bincount(self.codes).max():
            return False
        return bool(combine_codes(self.codes, value_codes).max() + 1 == len(self.codes))


def list_units(resolved: ResolvedConfig, rows: Sample) -> list[Units]:
    """Return the groupings of `rows` that `resolved` declares, from the fewest units to the most.

    They are the clusters, the groups of random terms, and the subjects of `repeated`.
    """
    return sorted(_iter_units(resolved, rows), key=lambda units: units.count)


def find_assigned_units(resolved: ResolvedConfig, rows: Sample, name: str) -> Units | None:
    """Return the smallest units of `rows` in `resolved` that each have one value of column `name`.

    For a treatment, they are what was assigned to it: the patients, or in a cluster trial the
    clinics. Return None if the column varies within all units.
    """
    candidates = (
        units for units in reversed(list_units(resolved, rows)) if name not in units.columns
    )
    return next((units for units in candidates if units.is_constant(name)), None)


def check_observation_name(inputs: Inputs, rows: Sample) -> None:
    """Raise a ReportError if the `observation_name` of `inputs` names a unit of several `rows`.

    The report would otherwise count 52 patients with four visits each as "208 patients".
    """
    if not inputs.config.observation_name:
        return
    noun = inputs.observation_noun
    forms = {noun.singular.casefold(), noun.plural.casefold()}
    for units in _iter_units(inputs.resolved, rows):
        name = units.columns[-1]
        headings = (name, inputs.dataset.columns[name].label or name)
        if forms.intersection(map(strip_id_suffix, headings)):
            raise ReportError(
                f"`observation_name` names the rows, but the {len(rows):,} rows have only "
                f'{units.count:,} values of "{name}", so they are not {noun.plural}. Name what '
                "one row is, such as visits or measurements.",
                key=("observation_name",),
            )


def _iter_units(resolved: ResolvedConfig, rows: Sample) -> Iterator[Units]:
    groupings = [
        *(tuple(term.group.columns) for term in resolved.formula.random),
        *((name,) for name in (*resolved.clusters, *resolved.repeated_columns[:1])),
    ]
    for columns in dict.fromkeys(groupings):
        units = group_rows(rows, columns)
        if units.count < len(units.codes):
            yield units


def group_rows(rows: Sample, columns: tuple[str, ...]) -> Units:
    """Group `rows` by the ids in `columns`."""
    ids = [rows.get_group_codes(name) for name in columns]
    row_indices = np.flatnonzero(np.min(ids, axis=0) >= 0)
    codes = combine_codes(*(compress_codes(id_codes[row_indices]) for id_codes in ids))
    return Units(rows, columns, row_indices, codes)
