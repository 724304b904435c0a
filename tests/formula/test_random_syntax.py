"""Random terms: their syntax, their design, and the encoding of new rows."""

import re

import numpy as np
import pandas as pd
import pytest

from reportgen.errors import ReportError
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.names import NameResolver
from reportgen.formula.new_data import encode_rows
from reportgen.formula.parsing import parse_formula
from tests.support import build_analysis

NAMES = NameResolver(["y", "x", "z", "a", "b", "my id"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + (1 | a)", "x + (1 | a)"),
        ("(1|a) + x", "x + (1 | a)"),
        ("(1 | a) + (1 | b)", "(1 | a) + (1 | b)"),
        ("x + (x | my id) + z", "x + z + (1 + x | my id)"),
        ("x + (x || a)", "x + (1 + x || a)"),
        ("x + (1 | a) + (0 + x | a) - 1", "0 + x + (1 | a) + (0 + x | a)"),
        ("x + (log(x) - 1 | a)", "x + (0 + log(x) | a)"),
        ("x + (1 | a/b)", "x + (1 | a) + (1 | a:b)"),
        ("x + (1 | a) + (1 | a/b)", "x + (1 | a) + (1 | a:b)"),
        ("x + (1 | a:b)", "x + (1 | a:b)"),
        ("x + (C(x) | a)", "C(x) + (1 + C(x) | a)"),
        (". - z + (1 | a/b) + (1 | my id)", "x + (1 | a) + (1 | a:b) + (1 | my id)"),
    ],
)
def test_random_terms_are_normalized(text, expected):
    assert parse_formula(f"y ~ {text}", NAMES).text == f"y ~ {expected}"


def test_bar_between_comparisons_is_logical_or():
    formula = parse_formula("y ~ (x > 1 | z > 1)", NAMES)
    assert not formula.random
    assert formula.variables[0].key == parse_formula("y ~ I(x>1 or z>1)", NAMES).variables[0].key


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + Error(a/b)", "(1 | a/b)"),
        ("x + Error(a/(x*z)) + b", "(1 | a/(x*z))"),
        ("x:(1 | a)", "not a valid random term"),
        ("x + (1 | a | b)", "not a valid random term"),
        ("x + (1 | log(a))", "cannot group the rows"),
        ("x + (0 | a)", "not a random effect"),
        ("x + (1 | a) + (x | a)", "repeat a random effect"),
        ("x + (1 | a) | b", "both random terms and absorbed"),
        ("x + (1 | y)", "also a predictor"),
    ],
)
def test_invalid_random_term_is_an_error(text, message):
    with pytest.raises(ReportError, match=re.escape(message)):
        parse_formula(f"y ~ {text}", NAMES)


def test_design_keeps_random_terms_and_encodes_new_groups():
    frame = pd.DataFrame({"y": np.arange(8.0) ** 2, "x": np.arange(8.0), "a": list("ppqqrrss")})
    design = build_analysis(frame, "y ~ 1 + (x | a)").design
    subset = design.filter_rows(frame.a.to_numpy() != "q").select_terms([])
    (random,) = subset.random
    assert random.level_labels == ["p", "r", "s"]
    assert random.effect_names == ["Intercept", "x"]
    assert random.columns[:, 1].tolist() == [0, 1, 4, 5, 6, 7]
    encoded = encode_rows(DesignInfo.from_design(subset), design.sample)
    assert encoded.is_usable.all()
    assert encoded.random_levels[0].tolist() == [0, 0, -1, -1, 1, 1, 2, 2]
    assert encoded.build_random_columns(np.array([3]))[0].tolist() == [[1, 3]]
