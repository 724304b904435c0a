"""The columns that depend on time: their computation, and the order of the rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.inputs.calendar_terms import compute_calendar_column
from reportgen.analysis.inputs.lags import (
    LagLookup,
    compute_extended_steps,
    compute_steps,
    concatenate_columns,
    format_lag,
    take_or_missing,
)
from reportgen.arrays import IntArray, combine_codes
from reportgen.data.dataset import (
    CategoricalColumn,
    Column,
    ColumnSpec,
    Dataset,
    NumericColumn,
    to_categorical,
)
from reportgen.errors import ReportError
from reportgen.formula.sample import Sample
from reportgen.formula.terms import Formula
from reportgen.formula.time_index import TimeIndex, compute_unit_codes, to_numeric_times
from reportgen.formula.time_terms import TimeTerm
from reportgen.immutable import immutable

_Unit = tuple[str, ...]


@immutable
class TimeColumns:
    """How the data's time terms were computed, so that new rows can get theirs in the same way.

    Attributes:
        terms: Each term by name, after any term that is its source.
        lag_units: For each lag, the columns whose levels it stays within, apart from `by`.
    """

    index: TimeIndex | None
    terms: Mapping[str, TimeTerm]
    lag_units: Mapping[str, _Unit]

    def list_required_columns(self, names: Iterable[str]) -> list[str]:
        """Return `names`, the time, and the columns that the terms among `names` need."""
        required = dict.fromkeys(names)
        if self.index:
            required |= dict.fromkeys((self.index.column, *self.index.unit))
        for name, term in reversed(list(self.terms.items())):
            if name in required:
                required |= dict.fromkeys((term.source, *self.lag_units.get(name, ())))
        return list(required)

    def add_to_new_rows(
        self, rows: Dataset, data: Dataset | None = None, names: Iterable[str] = ()
    ) -> Dataset:
        """Return `rows` with each term that they lack and have the columns for.

        A lag is added only if the columns `names` need it. It comes from `data`, the dataset of one
        `by` group, and from `rows`.
        """
        columns, required = dict(rows.columns), self.list_required_columns(names)
        for name, term in self.terms.items():
            if name in columns:
                continue
            if not term.lag and term.source in columns:
                columns[name] = compute_calendar_column(term, columns[term.source])
            elif term.lag and data is not None and self.index and name in required:
                keys = (self.index.column, *self.lag_units[name])
                if absent := [key for key in keys if key not in columns]:
                    raise ReportError(
                        f'every new row needs "{absent[0]}", from which {name} is found. Add it.'
                    )
                columns[name] = _compute_new_lag(term, keys, data, columns, len(rows))
        return replace(rows, columns=columns)

    def explain_missing_term(self, name: str) -> str:
        """Return the error message for a row to predict that has no value of the term `name`."""
        term = self.terms[name]
        if not term.lag:
            return f'every row to predict needs "{term.source}", for {name}. Add it.'
        return (
            f'a row to predict has no {name}, because no earlier row gives that "{term.source}". '
            f'Add the earlier row with its "{term.source}", or give the row a value of "{name}".'
        )

    def sort_rows(self, dataset: Dataset) -> Dataset:
        """Return `dataset` sorted by unit and then by time. Its rows keep their numbers."""
        if self.index is None:
            return dataset
        rows = Sample(dataset)
        order = np.lexsort((self.index.get_times(rows), compute_unit_codes(rows, self.index.unit)))
        return replace(dataset.take(order), source_rows=dataset.source_rows)


def add_time_columns(
    dataset: Dataset,
    terms: Mapping[str, TimeTerm],
    specs: Mapping[str, ColumnSpec],
    time: str | None,
    by: _Unit,
    formula: Formula,
) -> tuple[Dataset, TimeColumns]:
    """Return `dataset` with a column for each of `terms`, and the record of their computation.

    `time` names the column that orders the rows, and lags stay within the groups of `by`. `specs`
    has the declared type of each column, and `formula` the factors that can be a panel's unit.
    """
    columns = dict(dataset.columns)
    dataset = replace(dataset, columns=columns)
    panel, lag_units = None, {}
    # Calendar terms come first, because `time` or `by` may name one.
    for term in sorted(terms.values(), key=lambda term: _depends_on_lag(term, terms)):
        source = columns[term.source]
        source_label = source.label or term.source
        if not term.lag:
            column = compute_calendar_column(term, source)
            is_only = sum(other.function == term.function for other in terms.values()) == 1
            is_time = term.source == time or (time is None and is_only)
            label = term.function if is_time else f"{term.function} of {source_label}"
        elif time is None:
            raise ReportError(
                f"{term.name} needs the order of the rows. Add `time`, with the column of dates "
                "or periods, as in `time: day`.",
                key=("formula",),
            )
        else:
            panel = panel or _Panel(dataset, time, specs, by, formula, terms)
            column, lag_units[term.name] = panel.compute_lag(term)
            label = f"{source_label} {format_lag(term.lag, panel.times, panel.groups)} earlier"
        columns[term.name] = replace(_apply_spec(term, column, specs), label=label)
    for name, spec in specs.items():
        if spec.origin and isinstance(dates := columns[name], NumericColumn) and dates.origin:
            columns[name] = replace(dates, type_description="Dates")
    if time is None:
        return dataset, TimeColumns(None, terms, {})
    panel = panel or _Panel(dataset, time, specs, by, formula, terms)
    return dataset, TimeColumns(TimeIndex(time, panel.unit or ()), terms, lag_units)


def _depends_on_lag(term: TimeTerm, terms: Mapping[str, TimeTerm]) -> bool:
    return bool(term.lag) or (term.source in terms and _depends_on_lag(terms[term.source], terms))


def _apply_spec(term: TimeTerm, column: Column, specs: Mapping[str, ColumnSpec]) -> Column:
    spec = specs.get(term.name, ColumnSpec())
    is_factor = isinstance(column, CategoricalColumn)
    if spec.levels or spec.missing or (is_factor and spec.kind in ("numeric", "date")):
        raise ReportError(
            f"{term.name} is computed from {term.source}, so its type, levels and missing values "
            "cannot be set. Keep only `label`, `unit`, `reference` and `at`.",
            key=("variables", term.name),
        )
    if spec.kind in ("categorical", "group") and not is_factor:
        return replace(to_categorical(column), type_description=column.type_description)
    return column


class _Panel:
    """The series of a dataset: its `by` groups and, within those, any unit."""

    def __init__(
        self,
        dataset: Dataset,
        time: str,
        specs: Mapping[str, ColumnSpec],
        by: _Unit,
        formula: Formula,
        terms: Mapping[str, TimeTerm],
    ) -> None:
        self.rows, self.time = Sample(dataset), time
        self.times = _read_times(dataset, time, specs[time])
        self.groups = compute_unit_codes(self.rows, tuple(n for n in by if n in dataset.columns))
        self.steps = compute_steps(self.times.values, self.groups)
        excluded = {time, *by, *terms, *formula.response.expression.columns}
        self.grouping_columns = {*formula.absorbed_columns, *formula.group_columns}
        self.candidates = list(dict.fromkeys(self._iter_candidates(formula, specs, excluded)))
        self.unit = next(filter(self._identifies_rows, self.candidates), None)

    def _iter_candidates(
        self, formula: Formula, specs: Mapping[str, ColumnSpec], excluded: set[str]
    ) -> Iterator[_Unit]:
        """Yield the possible units, most plausible first. The empty unit is a single series."""

        def sort_units(units: Iterable[_Unit]) -> list[_Unit]:
            valid = [unit for unit in units if unit and excluded.isdisjoint(unit)]
            return sorted(valid, key=lambda unit: int(self._get_series(unit).max()))

        yield from sort_units(term.group.columns for term in formula.random)
        yield ()
        yield from sort_units(term.columns for term in formula.absorbed)
        factors = [
            name
            for name, column in self.rows.dataset.columns.items()
            if name not in excluded
            and isinstance(column, CategoricalColumn)
            and specs[name].kind != "id"
        ]
        yield from sort_units((name,) for name in factors)
        yield tuple(sorted(self.grouping_columns - excluded))
        yield from sort_units((a, b) for i, a in enumerate(factors[:6]) for b in factors[i + 1 : 6])

    def _get_series(self, unit: _Unit) -> IntArray:
        return combine_codes(self.groups, compute_unit_codes(self.rows, unit))

    def _identifies_rows(self, unit: _Unit) -> bool:
        """Return whether `unit` has several times in most levels, and one row for each time."""
        has_time = self.steps >= 0
        series = self._get_series(unit)[has_time]
        cell_count = int(combine_codes(series, self.steps[has_time]).max()) + 1
        return cell_count == len(series) and (not unit or series.max() < 0.9 * cell_count)

    def compute_lag(self, term: TimeTerm) -> tuple[Column, _Unit]:
        """Return the column of the lag `term`, and the unit that it stays within.

        Several rows may share a unit and a time if they agree on the lagged column.
        """
        source, conflicts = self.rows.dataset.columns[term.source], []
        for unit in self._list_lag_units():
            lookup = LagLookup(self._get_series(unit), self.steps)
            conflicts.append(lookup.find_conflicts(source))
            if not len(conflicts[-1]):
                column = take_or_missing(source, lookup.find_source_rows(~source.missing, term.lag))
                description = f"Lag {term.lag} of {term.source}"
                return replace(column, type_description=description), unit
        first, second = self.rows.row_numbers[min(conflicts, key=len)[0]]
        raise ReportError(
            f'{term.name} is ambiguous: rows {first} and {second} have the same "{self.time}" and '
            f'different values of "{term.source}". Name the column that tells such rows apart '
            "under `by`, or absorb it, as in y ~ lag(x, 1) | store.",
            key=("time",),
        )

    def _list_lag_units(self) -> Sequence[_Unit]:
        if self.unit is not None:
            return [self.unit]
        # Any factor would remove some conflicts by chance, so only the formula's groupings count.
        units = [unit for unit in self.candidates if set(unit) <= self.grouping_columns]
        return sorted(units, key=lambda unit: not unit)


def _read_times(dataset: Dataset, name: str, spec: ColumnSpec) -> NumericColumn:
    column = dataset.columns[name]
    times = to_numeric_times(column)
    if times.missing.all():
        raise ReportError(f'"{name}" is empty in every row. Choose another column.', key=("time",))
    is_text = isinstance(column, CategoricalColumn) and column.level_values is None
    if is_text and not (times.origin or spec.levels):
        raise ReportError(
            f'"{name}" holds text such as "{to_categorical(column).levels[0]}", whose order is '
            "unknown. Choose a column of dates or numbers, or list its `levels` in order under "
            "its name in variables.",
            key=("time",),
        )
    return times


def _compute_new_lag(
    term: TimeTerm, keys: _Unit, data: Dataset, columns: Mapping[str, Column], row_count: int
) -> Column:
    """Return the lag `term` of the `row_count` new rows in `columns`.

    `keys` names the time and then the unit. A value in `data` takes precedence over a new row's,
    and new rows that disagree with each other supply none.
    """
    blank = take_or_missing(data.columns[term.source], np.full(row_count, -1))
    joined = {
        name: concatenate_columns(data.columns[name], columns.get(name, blank))
        for name in (*keys, term.source)
    }
    rows = Sample(replace(data, columns=joined, row_numbers=np.arange(len(data) + row_count)))
    steps = compute_extended_steps(to_numeric_times(joined[keys[0]]).values, len(data))
    lookup, source = LagLookup(compute_unit_codes(rows, keys[1:]), steps), joined[term.source]
    source_rows = lookup.find_source_rows(~source.missing, term.lag)[len(data) :]
    conflicting_rows = lookup.find_conflicts(source)[:, 0]
    source_rows[np.isin(source_rows, conflicting_rows[conflicting_rows >= len(data)])] = -1
    return take_or_missing(source, source_rows)
