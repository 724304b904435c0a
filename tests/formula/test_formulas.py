"""Parsing and evaluation of formulas and `where` conditions."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen import ReportError
from reportgen.formula.names import NameResolver, normalize_name
from reportgen.formula.parsing import parse_formula
from tests.parameters import limit_examples
from tests.support import (
    build_analysis,
    capture_error_message,
    compute_results,
    extract_field,
    join_notices,
    load_sample_frame,
)

DATA = load_sample_frame()


def parse_term_names(text, headers="y a b c d"):
    headers = headers.split() if isinstance(headers, str) else headers
    return [term.name for term in parse_formula(text, NameResolver(headers)).terms]


@pytest.mark.parametrize(
    ("right_side", "expected"),
    [
        ("a*b + c", "a b a:b c"),
        ("a:b + c + b + a", "c b a a:b"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("(a + b)**2 - a:b", "a b"),
        ("a/b", "a a:b"),
        (". - b", "a c d"),
        ("a + a^2 + I(a**2) + a²", "a a^2"),
        ("log(a)^2 + a^-1 + a^0.5", "log(a)^2 a^-1 a^0.5"),
        ("C(a) + b + a:b", "a b a:b"),
        ("np.log(a) + log( a )", "log(a)"),
        ("A + B", "a b"),
        ("a × b − a", "b a:b"),
    ],
)
def test_terms_are_in_source_order(right_side, expected):
    assert parse_term_names(f"y ~ {right_side}") == expected.split()


@pytest.mark.parametrize(
    "header",
    [
        "BA/ac",
        "%BA Bspruce",
        "class",
        "C",
        "I",
        "µg",
        "2020",
        "Cost ($)",
        "x.1",
        "log",
        "Mother’s age",
        "a+b",
        "#",
    ],
)
@pytest.mark.parametrize("template", ["{}", "`{}`", 'Q("{}")', "Q(“{}”)"])
def test_any_header_parses_bare_or_quoted(header, template):
    reference = template.format(header)
    assert parse_term_names(f"y ~ {reference} + log({reference})", ["y", header]) == [
        header,
        f"log({header})",
    ]


def test_longest_matching_header_is_chosen():
    assert parse_term_names("y ~ BA ac + BA", ["y", "BA", "BA ac"]) == ["BA ac", "BA"]


def test_exponent_is_not_parsed_as_a_column():
    assert parse_term_names("y ~ x^2 + 2", ["y", "x", "2"]) == ["x^2", "2"]


@given(
    st.lists(
        st.text(
            st.characters(exclude_characters="`", exclude_categories=["C"]), min_size=1, max_size=12
        )
        .map(str.strip)
        .filter(normalize_name),
        min_size=2,
        max_size=5,
        unique_by=normalize_name,
    )
)
def test_backticks_quote_any_header(headers):
    response, *others = headers
    assert (
        parse_term_names(f"`{response}` ~ " + " + ".join(f"`{name}`" for name in others), headers)
        == others
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + sight", 'Did you mean "site"'),
        ("y ~ I(__import__('os').getcwd())", '"__import__": it is not allowed'),
        ("y ~ I(x.real)", "x.real"),
        ("y ~ I(log(x).__class__)", '".__class__)" is not allowed'),
        ("y ~ I(x if z else u)", "not allowed"),
        ("y ~ I([x, z])", "not allowed"),
        ("y ~ I(9**9**9**9 + x)", "not a finite number"),
        ("y ~ x * (1 | g)", "not a valid random term"),
        ("y ~ x/100", "I(x / 100)"),
        ("y ~ x*x", "x^2"),
        ("y ~ x + log(y)", "also a predictor"),
        ("g ~ x", "set `family: multinomial`"),
        ("y ~ log(g)", "a number is needed"),
        ("y ~ log(k - 1)", "log(k - 1) is not a finite number in rows"),
        ("y ~ poly(k, 4)", "distinct values"),
        ("y ~ C(g, Treatment('d'))", '"d" is not a level of g'),
        ("y ~ C(y)", "also a predictor"),
        ("y = x", "needs a response"),
        ("y ~ x +", "is incomplete"),
        ("y ~ (x + z", "never closed"),
        ("y ~ " + "(" * 5000 + "x" + ")" * 5000, "nest more than"),
        ("y ~ I(" + "x+" * 20_000 + "x)", "too long or too deep"),
        ("y ~ " + "x+" * 60_000 + "x", "limit of 100,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_formula_error_names_the_cause(formula, message):
    assert message in capture_error_message(DATA, formula)


def test_header_that_is_also_an_expression_requires_backticks():
    frame = DATA.assign(**{"x-z": DATA["u"]})
    assert "`x-z` for the column" in capture_error_message(frame, "y ~ x-z")
    assert compute_results(frame, "y ~ `x-z`")["model"]["terms"] == ["x-z"]


def test_expansion_beyond_the_term_limit_is_rejected():
    with pytest.raises(ReportError, match="limit of 2,000 terms"):
        parse_term_names("y ~ (.)^8", ["y", *(f"x{i}" for i in range(60))])


def test_long_sum_does_not_exceed_the_recursion_limit():
    headers = [f"x{i}" for i in range(1500)]
    assert parse_term_names("y ~ " + " + ".join(headers), ["y", *headers]) == headers


def test_id_used_as_a_factor_is_rejected():
    frame = pd.DataFrame(
        {"y": np.arange(100_000) % 7, "id": [f"r{i // 2}" for i in range(100_000)]}
    )
    assert "50,000 levels" in capture_error_message(frame, "y ~ id")


def test_dot_excludes_columns_with_another_role():
    options = {"weights": "w", "standard_errors": {"cluster": "site"}, "data": {"id": "v"}}
    assert compute_results(DATA, "y ~ .", **options)["model"]["terms"] == list("xzukgh")


def test_removing_an_absent_term_gives_a_notice():
    assert "no effect" in join_notices(compute_results(DATA, "y ~ x - z"))


@pytest.mark.parametrize(
    ("formula", "variables", "names"),
    [
        ("y ~ x*C(h)", {}, "Intercept x h[q] x:h[q]"),
        ("y ~ g", {"g": {"reference": "c"}}, "Intercept g[a] g[b]"),
        ("y ~ g", {"g": {"levels": ["c", "a", "b"]}}, "Intercept g[a] g[b]"),
        ("y ~ C(g, Treatment(reference='b'))", {}, "Intercept g[a] g[c]"),
        ("y ~ k", {"k": {"reference": 2}}, "Intercept k[1] k[3] k[4]"),
        ("y ~ 0 + h + g", {}, "h[p] h[q] g[b] g[c]"),
    ],
)
def test_coefficient_names_follow_the_factor_coding(formula, variables, names):
    results = compute_results(DATA, formula, variables=variables)["model"]["coefficients"]
    assert extract_field(results, "name") == names.split()


def test_factor_in_a_comparison_stays_numeric_in_the_main_formula():
    results = compute_results(DATA, "y ~ k", compare={"Levels": "y ~ C(k)"})
    assert len(results["model"]["coefficients"]) == 2
    assert results["comparison"][0]["f_test"]["df"] == 2


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("x > 30 and g != 'b'", "x > 30 and g != 'b'"),
        ("x > 30 & z < 20 | g == ‘a’", "x > 30 and z < 20 or g == 'a'"),
        ("10 < x <= 40", "10 < x <= 40"),
        ("g = 'a' OR NOT (k in [1, 2])", "g == 'a' or k not in [1, 2]"),
        ("g %in% c('a', 'c')", "g in ['a', 'c']"),
        ("not log(u) > 0", "0 <= u <= 1"),
    ],
)
def test_where_matches_pandas_query(where, query):
    rows = build_analysis(DATA, "y ~ x", where=where).sample.row_numbers
    assert rows.tolist() == (DATA.query(query).index + 1).tolist()


def test_where_drops_rows_with_a_missing_operand():
    frame = DATA.assign(g=DATA["g"].mask(DATA.index < 4))
    assert (
        len(build_analysis(frame, "y ~ x", where="g != 'b'").sample) == (DATA["g"][4:] != "b").sum()
    )


def test_unknown_level_in_where_is_rejected():
    assert '"d" is not a level of g' in capture_error_message(DATA, "y ~ x", where="g != 'd'")


def test_dates_compare_and_subtract_on_a_common_origin():
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.index, "D")
    frame = DATA.assign(start=start, end=start + pd.to_timedelta(DATA["k"] + 30, "D"))
    analysis = build_analysis(
        frame, "end - start ~ x", where="start >= '2024-02-01' and end > start"
    )
    assert analysis.design.y.tolist() == (DATA["k"][31:] + 30).tolist()
    assert "in quotes" in capture_error_message(frame, "y ~ x", where="start > 2024-10-10")


TOKENS = [
    *"xzgky~+-*/:^(),.01`'[]<=| ",
    "log(",
    "I(",
    "C(",
    "poly(",
    "bs(",
    "cr(",
    "df=",
    "Sum",
    "2",
    " in ",
    " not ",
    "center(",
]


@limit_examples(1500)
@given(
    st.lists(st.sampled_from(TOKENS), max_size=10).map("".join),
    st.sampled_from(["formula", "where", "hypotheses"]),
)
def test_any_text_gives_a_model_or_a_report_error(text, key):
    options = (
        {"formula": f"y ~ {text}"} if key == "formula" else {"formula": "y ~ x + z", key: text}
    )
    with contextlib.suppress(ReportError):
        analysis = build_analysis(DATA[["y", "x", "z", "g", "k"]], **options)
        analysis.compute_all()
        assert np.isfinite(analysis.model.sse)
