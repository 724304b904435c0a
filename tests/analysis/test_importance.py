"""Shapley shares of R², against refits in every order of entry."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.analysis.importance import relative_importance, shapley
from reportgen.document.plots import Figure
from tests.parameters import mark_slow_except
from tests.support import (
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    load_sample_frame,
    make_random_frame,
)

FRAME = load_sample_frame().assign(copy=lambda frame: 2 * frame.x + 1)


def compute_by_refits(terms, weights):
    """Average each variable's gain in R² over all orders. `terms` maps a term to its variables."""
    names = sorted({name for variables in terms.values() for name in variables})

    @cache
    def compute_r_squared(entered):
        right_side = " + ".join(["1", *(t for t in terms if entered >= set(terms[t]))])
        return smf.wls(f"y ~ {right_side}", FRAME, weights=weights).fit().rsquared

    orders, totals = list(permutations(names)), dict.fromkeys(names, 0.0)
    for order in orders:
        for i, name in enumerate(order):
            before, after = frozenset(order[:i]), frozenset(order[: i + 1])
            totals[name] += (compute_r_squared(after) - compute_r_squared(before)) / len(orders)
    return totals


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "terms",
    [
        {"x": "x", "z": "z", "g": "g", "u": "u"},
        {"x": "x", "I(x**2)": "x", "g": "g", "z": "z", "x:g": "xg", "z:g": "zg"},
        {"x": "x", "copy": ["copy"], "z": "z"},
    ],
)
def test_parts_of_r_squared_match_refits(terms, is_weighted, monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_BATCH_CELLS", 20)
    options = {"weights": "w"} if is_weighted else {}
    results = compute_results(FRAME, f"y ~ {' + '.join(terms)}", importance=True, **options)
    actual = {record["variable"]: record["r_squared"] for record in results["importance"]}
    assert actual == pytest.approx(
        compute_by_refits(terms, FRAME.w if is_weighted else 1), abs=1e-7
    )
    shares = extract_field(results["importance"], "share")
    assert sum(shares) == pytest.approx(1)
    assert shares == pytest.approx(sorted(shares, reverse=True))


@pytest.mark.parametrize("seed", mark_slow_except(range(3), 0))
def test_random_orders_approximate_exact_shares(seed, monkeypatch):
    frame = make_random_frame(seed, 80, 6)
    frame.iloc[:, :3] += frame.iloc[:, [3]].to_numpy()
    exact = compute_results(frame, "y ~ .", importance=True)["importance"]
    monkeypatch.setattr(relative_importance, "MAX_EXACT_VARIABLES", 2)
    sampled = compute_results(frame, "y ~ .", importance=True)["importance"]
    actual, expected = ({r["variable"]: r["share"] for r in rows} for rows in (sampled, exact))
    assert actual == pytest.approx(expected, abs=0.006)


def test_absorbed_model_divides_within_r_squared():
    results = compute_results(FRAME, "y ~ x + z | site", importance=True)
    total = sum(extract_field(results["importance"], "r_squared"))
    assert total == pytest.approx(results["model"]["summary"]["r_squared_within"])


def test_shares_order_the_first_page_and_are_proposed_for_correlated_predictors():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"parking": rng.normal(size=400)})
    common = rng.normal(size=400)
    frame["a"], frame["b"] = common + 0.3 * rng.normal(size=(2, 400))
    frame["y"] = 1.2 * frame.a + frame.b + 0.8 * frame.parking + rng.normal(size=400)
    prose = extract_prose(build_test_report(frame, "y ~ .", sections="overview"))
    assert "importance: true" in prose
    assert prose.index("parking. ") < prose.index("a. Each")
    report = build_test_report(frame, "y ~ .", sections="overview", importance=True)
    prose = extract_prose(report)
    assert prose.index("a. Each") < prose.index("b. Each") < prose.index("parking. ")
    (figure,) = (block for block in report.iter_blocks() if isinstance(block, Figure))
    assert figure.panels[0].y.categories == ("a", "b", "parking")


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ 0 + x + z", {}, "needs a constant"),
        ("I(y > 70) ~ z + u", {"family": "logistic"}, "`importance` needs sums of squares"),
    ],
)
def test_unsuitable_model_is_rejected(formula, options, expected):
    assert expected in capture_error_message(FRAME, formula, importance=True, **options)
