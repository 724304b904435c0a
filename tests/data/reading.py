"""Test helpers that read a data source and convert its columns to Python values."""

import math

from reportgen.config.sources import DataSource
from reportgen.data.dataset import CategoricalColumn, ColumnSpec
from reportgen.data.sources import open_table


def read_table(table, specs=None):
    return table.read({name: ColumnSpec() for name in table.headers} | (specs or {}))


def read_path(path, specs=None, **settings):
    return read_table(open_table(DataSource(path=path, **settings)), specs)


def get_values(column):
    if isinstance(column, CategoricalColumn):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return [None if math.isnan(value) else value for value in column.values.tolist()]


def get_contents(dataset):
    return {name: get_values(column) for name, column in dataset.columns.items()}


def join_notices(dataset):
    return " ".join(dataset.notices)
