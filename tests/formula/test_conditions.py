"""Three-valued logic in `where` and `holdout`, checked against SQLite."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import reportgen

CONDITIONS = [
    "a == 1 or b == 1",
    "not (a == 1 and b == 1)",
    "not (a == 1 or g == 'clay')",
    "g != 'clay'",
    "g not in ('clay', 'sand') or a > 0",
    "g == h or b == 0",
    "g != h",
    "a in (1, b)",
    "flag or a + b > 1",
    "not flag",
]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    numbers, levels = [0, 1, np.nan], ["clay", "sand", "loam", None]
    choices = {"a": numbers, "b": numbers, "g": levels, "h": levels, "flag": [True, False, None]}
    columns = {name: rng.choice(values, 200) for name, values in choices.items()}
    return pd.DataFrame(columns | {"x": rng.normal(size=200), "y": rng.normal(size=200)})


def select_with_sqlite(frame, condition):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("t", connection, index_label="i")
        return [index for (index,) in connection.execute(f"select i from t where {condition}")]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_where_selects_the_rows_that_sql_selects(frame, condition):
    result = reportgen.analyze(frame, "y ~ x", where=condition)
    assert sorted(result.rows.index) == sorted(select_with_sqlite(frame, condition))


def test_holdout_tests_the_rows_that_sql_selects(frame):
    result = reportgen.analyze(frame, "y ~ x", validate={"holdout": CONDITIONS[0]})
    assert result.results["validation"]["n"] == len(select_with_sqlite(frame, CONDITIONS[0]))


def test_transform_in_a_condition_ignores_missing_values(frame):
    frame = frame.assign(z=(frame.x + 10).where(frame.a.notna()))
    result = reportgen.analyze(frame, "y ~ x", where="center(z) > 0 or b == 1")
    assert list(result.rows.index) == list(frame.index[(frame.z > frame.z.mean()) | (frame.b == 1)])


def test_report_renders_when_fitted_rows_lack_a_condition_column(frame, tmp_path):
    result = reportgen.analyze(frame, "y ~ x", where="a == 1 or g == 'clay'")
    result.save(tmp_path / "report.md")
    assert "nan" not in (tmp_path / "report.md").read_text().lower().split()
