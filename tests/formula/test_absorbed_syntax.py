"""Parsing of the absorbed factors after the | in a formula."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.errors import ReportError
from reportgen.formula.names import NameResolver
from reportgen.formula.parsing import parse_formula
from tests.support import capture_error_message

NAMES = NameResolver(["y", "x", "z", "worker", "year", "in|out"])


@pytest.mark.parametrize(
    ("text", "terms", "absorbed"),
    [
        ("y ~ x | worker + year", ["x"], ["worker", "year"]),
        ("y ~ x|C(Worker) + worker", ["x"], ["worker"]),
        ("y ~ x | worker^year + year:worker", ["x"], ["worker:year"]),
        ("y ~ . | worker + in|out", ["x", "z", "year"], ["worker", "in|out"]),
    ],
)
def test_absorbed_factors_replace_the_intercept(text, terms, absorbed):
    formula = parse_formula(text, NAMES)
    assert [term.name for term in formula.terms] == terms
    assert [term.name for term in formula.absorbed] == absorbed
    assert not formula.intercept
    assert parse_formula(formula.text, NAMES).text == formula.text


def test_bar_inside_brackets_is_logical_or():
    formula = parse_formula("y ~ I(x > 1 | z > 1) | worker", NAMES)
    assert (
        formula.variables[0].key == parse_formula("y ~ I(x > 1 or z > 1)", NAMES).variables[0].key
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x > 1 | z > 1", "use brackets"),
        ("y ~ x | worker | year", "one |"),
        ("y ~ 1 | worker", "Add a predictor"),
        ("y ~ x | y", "is the response"),
    ],
)
def test_invalid_absorbed_syntax_is_rejected(text, message):
    with pytest.raises(ReportError) as exc_info:
        parse_formula(text, NAMES)
    assert message in str(exc_info.value)


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["y", "x", "z"])
    return frame.assign(year=np.tile([1, 2, 3], 20), worker=np.repeat(np.arange(20), 3))


@pytest.mark.parametrize("text", ["y ~ x + year | worker + year", "y ~ x + year | z + year"])
def test_ivreg_formula_is_rejected(panel, text):
    assert "instruments" in capture_error_message(panel, text)


@pytest.mark.parametrize("text", ["y ~ x * year | year", "y ~ x + C(year) | year"])
def test_absorbed_column_may_be_a_factor_or_in_an_interaction(panel, text):
    assert len(reportgen.analyze(panel, text).rows) == 60


def test_survival_model_proposes_strata_for_an_absorbed_factor(panel):
    assert "strata(worker)" in capture_error_message(panel, "Surv(y, z) ~ x | worker")
