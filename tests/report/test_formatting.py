"""Number formatting and inline markup."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.document.text import Span, format_markup
from reportgen.formatting import NumberStyle, format_significant

TO_ASCII = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")


def parse_number(text):
    return float(text.replace("×10", "e").translate(TO_ASCII))


@pytest.mark.parametrize(
    ("value", "kind", "standard", "apa"),
    [
        (322.27946, "number", "322.279", "322.28"),
        (-19.38576, "number", "−19.3858", "−19.39"),
        (2.5e-8, "rough", "2.500×10⁻⁸", "2.50×10⁻⁸"),
        (0.00123456, "number", "0.00123456", "0.0012"),
        (1234567.8, "number", "1,234,568", "1,234,568"),
        (0.432094, "p", "0.432", ".432"),
        (1e-30, "p", "< 0.001", "< .001"),
        (0.04996, "p", "0.04996", ".04996"),
        (0.0504, "p", "0.0504", ".0504"),
        (0.95529, "share", "95.53%", ".955"),
        (0.999996, "share", "99.9996%", ".999996"),
        (1 - 1e-13, "share", "> 99.999999%", "> .9999999"),
        (-0.144, "unit", "−0.144", "−.14"),
        (-0.001, "statistic", "0.00", "0.00"),
        (math.nan, "number", "", ""),
    ],
)
def test_number_style_formats_standard_and_apa(value, kind, standard, apa):
    assert NumberStyle().format(value, kind) == standard
    assert NumberStyle(apa=True).format(value, kind) == apa


@given(st.lists(st.floats(-1e60, 1e60).filter(lambda v: abs(v) > 1e-60), min_size=1, max_size=5))
def test_column_decimals_keep_three_significant_digits(values):
    style = NumberStyle()
    decimals = style.choose_decimals(values, "number")
    for value in values:
        assert parse_number(style.format(value, "number", decimals)) == pytest.approx(
            value, rel=0.00501
        )


@given(st.sampled_from([0.1, 0.05, 0.01, 0.001, 0.0001]), st.floats(-0.02, 0.02))
def test_p_value_is_never_rounded_across_alpha(alpha, relative_offset):
    p = alpha * (1 + round(relative_offset, 9))
    text = NumberStyle(alpha=alpha).format(p, "p")
    assert (text.startswith("<") or parse_number(text) < alpha) == (p < alpha)


@given(st.text(min_size=1))
def test_format_markup_does_not_parse_arguments(text):
    assert format_markup("**{}**", text) == (Span(text, "bold"),)


@pytest.mark.parametrize("error", [-1e-13, 0, 1e-13])
def test_rounding_error_does_not_decide_a_tie(error):
    assert format_significant(250.625 + error, 5) == "250.62"
    assert NumberStyle().format_to_decimals(250.625 + error, "number", 2) == "250.62"
