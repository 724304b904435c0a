"""Any combination of features gives a report with no undefined values, or a known error."""

import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from reportgen import ReportError
from tests.parameters import limit_examples
from tests.support import build_test_report, extract_prose

TERMS = ["a", "log(c)", "d", "g", "day", "C(k)", "a*g", "a*b", "g*h", "b + b^2", "cr(a, df=3)"]
TERMS += ["I(a > 50)", "I(a / c)", "g/site", "a*h*d", "g*h*d", "(b + b^2)*h*d"]
MODELS = [
    ("y", "", {}),
    ("log(size)", "", {}),
    ("won", "", {}),
    ("y", " | person", {}),
    ("y", " | C(person) + site:h", {}),
    ("won", "", {"family": "logistic"}),
    ("hits", " + offset(log(w))", {"family": "negative_binomial"}),
]
OPTIONS = {
    "weights": st.just("w"),
    "frequencies": st.just("k"),
    "standard_errors": st.sampled_from(["HC1", {"cluster": ["person", "site"]}, {"hac": 2}]),
    "style": st.just("apa"),
    "describe_by": st.just("h"),
    "compare": st.just({"Some": {"where": "b > -1"}}),
    "validate": st.just({"holdout": "b > 0.7"}),
    "adjusted_ss": st.just("II"),
}


def make_mixed_frame(seed, n):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(50, 9, n), "b": rng.normal(size=n)})
    frame = frame.assign(c=rng.lognormal(2, 0.7, n), w=rng.uniform(1, 3, n))
    frame = frame.assign(d=rng.integers(2, size=n), k=rng.integers(1, 4, n))
    frame = frame.assign(g=rng.choice(list("pqr"), n), h=rng.choice(list("uv"), n))
    frame = frame.assign(site=rng.choice(list("ABCDEFGH"), n), person=rng.integers(n // 4, size=n))
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D")
    y = (frame.a - 50) / 9 * (1 + frame.d * (frame.h == "u")) + frame.b**2 / 3 + rng.normal(size=n)
    frame = frame.assign(y=y, size=np.exp(y / 3), won=(y > 0) * 1, hits=rng.poisson(np.exp(y / 3)))
    return frame.assign(a=frame.a.mask(rng.random(n) < 0.1))


@limit_examples(30)
@given(
    st.builds(make_mixed_frame, st.integers(0, 10_000), st.sampled_from([120, 30])),
    st.sampled_from(MODELS),
    st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True),
    st.fixed_dictionaries({}, optional=OPTIONS),
)
def test_feature_combination_gives_valid_text_or_known_error(frame, model, terms, options):
    response, formula_suffix, family = model
    try:
        report = build_test_report(
            frame, f"{response} ~ {' + '.join(terms)}{formula_suffix}", **family, **options
        )
    except ReportError as error:
        assert re.search(r"too few rows|perfectly|settled by|no test row|exactly", str(error))  # noqa: PT017
    else:
        assert not re.findall(r"\b(?:nan|inf|None)\b|\( to |= [,.] | [,.;] ", extract_prose(report))
