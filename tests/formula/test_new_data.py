"""Encoding of new rows with a `DesignInfo`, and its serialisation for history."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import patsy
import pytest

from reportgen.data.dataset import CategoricalColumn
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import encode_rows
from reportgen.formula.sample import Sample
from tests.support import build_analysis


def make_frame(row_count=80, seed=3):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 9, row_count),
            "x": rng.uniform(1, 9, row_count),
            "it's Q('z')": rng.normal(size=row_count),
            "g": rng.choice(["a", "b", "c"], row_count),
            "k": rng.integers(1, 4, row_count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(row_count), "D"),
            "who": [f"person {i}" for i in range(row_count)],
        }
    )


def round_trip_design_info(design):
    return DesignInfo.from_dict(
        json.loads(json.dumps(DesignInfo.from_design(design).to_dict(), allow_nan=False))
    )


@pytest.mark.parametrize(
    "formula",
    [
        "log(y) ~ center(x) * g + day",
        "standardize(y) ~ 0 + g + poly(x, 3):g + offset(log(x))",
        "y ~ bs(x, df=5) + cr(`it's Q('z')`, df=3) + C(k, Sum)",
        "y ~ I(g == 'a') + I(day > '2024-03-01') + C(k % 2) + I(who == 'person 3') + x^2",
        "y ~ C(g, Treatment('b')) + I(g == 'a'):x + poly(center(day), 2)",
    ],
)
def test_stored_design_info_reproduces_the_design_from_another_file(formula):
    data = make_frame()
    design = build_analysis(data, formula).design
    row_indices = np.flatnonzero((data.g != "a") & (data.index > 20))
    # The new dataset has a different column order, date origin and first level.
    new_dataset = build_analysis(data.iloc[row_indices, ::-1], "y ~ .").inputs.dataset
    design_info = round_trip_design_info(design)
    encoded = encode_rows(design_info, Sample(new_dataset), response=True)
    assert encoded.is_usable.all()
    assert design_info.coefficient_names == design.coefficient_names
    assert encoded.build_matrix(np.arange(len(row_indices))) == pytest.approx(
        design.build_matrix(row_indices), abs=1e-12
    )
    assert encoded.y - encoded.offset == pytest.approx(design.y_minus_offset[row_indices])
    assert "person 4" not in json.dumps(design_info.to_dict())


@pytest.mark.parametrize("term", ["bs(x, df=5)", "bs(x, knots=[3, 4], degree=2)", "cr(x, df=4)"])
def test_splines_match_patsy(term):
    data = make_frame()
    new = data.assign(x=data.x * 2 - 5 if "cr" in term else data.x * 0.5 + 2)
    patsy_info = patsy.dmatrix(term.replace("df=4", "df=4, constraints='center'"), data).design_info
    rows = Sample(build_analysis(new, "y ~ x").inputs.dataset)
    encoded = encode_rows(round_trip_design_info(build_analysis(data, f"y ~ {term}").design), rows)
    assert encoded.build_matrix(np.arange(80)) == pytest.approx(
        patsy.dmatrix(patsy_info, new), abs=1e-12
    )


def test_invalid_row_does_not_affect_other_rows():
    design_info = round_trip_design_info(
        build_analysis(make_frame(), "y ~ bs(x, df=4) + g + center(log(k))").design
    )
    new = make_frame(7).assign(x=[5, 5, np.nan, 50, 5, 5, 5], g=[*"azaaab", "b"])
    dataset = build_analysis(new, "y ~ x + g").inputs.dataset
    k = CategoricalColumn(np.array([0, 0, 0, 0, 1, 2, 0]), ("2", "0", "two"))
    encoded = encode_rows(
        design_info, Sample(replace(dataset, columns={**dataset.columns, "k": k}))
    )
    assert [encoded.problems[index].text for index in encoded.problem_indices[1:6]] == [
        '"z" is not a level of g in the fitted rows',
        "x is missing",
        "bs(x, df=4) is not defined outside the range of the fitted rows",
        "center(log(k)) is not a finite number",
        'k cannot be read from "two"',
    ]
    ((rows, block),) = encoded.iter_blocks()
    assert rows.tolist() == [0, 6]
    assert np.isfinite(block).all()


STORED = """{
"columns": [{"name": "y"}, {"name": "x"}, {"name": "g", "levels": ["a", "b", "c"]},
            {"name": "day", "origin": "2023-12-31T00:00:00"}],
"response": {"name": "log(y)", "code": "log(Q('y'))"},
"atoms": [{"name": "g", "code": "Q('g')", "reference": 1},
          {"name": "center(x)", "code": "center(Q('x'))"},
          {"name": "poly(day, 1)", "code": "poly(Q('day'), 1)"},
          {"name": "bs(x, degree=1)", "code": "bs(Q('x'), degree=1)"},
          {"name": "cr(x, df=1)", "code": "cr(Q('x'), df=1)"}],
"intercept": true, "terms": [[0], [1], [0, 1], [2], [3], [4]],
"offsets": [{"name": "x", "code": "Q('x')"}],
"learnt": {
  "center(Q('x'))": {"kind": "rescaling", "centre": 4, "scale": 1, "sd": 2},
  "poly(Q('day'), 1)": {"kind": "polynomials", "centre": 5, "constant": 1, "recurrence": [[0, 2]]},
  "bs(Q('x'), degree=1)": {"kind": "b_splines", "knots": [0, 0, 10, 10], "degree": 1},
  "cr(Q('x'), df=1)": {"kind": "natural_splines", "knots": [0, 2], "heights": [[1], [0]]}}}"""


def test_original_storage_format_is_still_readable():
    new = make_frame(3).assign(x=[6, 1, 2], g=[*"cab"])
    rows = Sample(build_analysis(new, "y ~ x + g + day").inputs.dataset)
    encoded = encode_rows(DesignInfo.from_dict(json.loads(STORED)), rows)
    assert encoded.build_matrix(np.array([0]))[0] == pytest.approx([1, 0, 1, 2, 0, 2, -2, 0.6, -2])
    assert encoded.offset.tolist() == [6, 1, 2]


@pytest.mark.parametrize("corruption", [{"terms": [[9]]}, {"atoms": None}, {"columns": []}])
def test_corrupt_design_info_raises_value_error(corruption):
    with pytest.raises(ValueError, match="damaged"):
        DesignInfo.from_dict(json.loads(STORED) | corruption)
