"""Every registered family, and models defined here, through every section, format and inference."""

import json
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from reportgen.config.formats import OUTPUT_SUFFIXES
from reportgen.immutable import immutable
from reportgen.models import registry
from reportgen.models.base import Engine, Family, FittedModel
from reportgen.models.capabilities import HasScores, Scores
from reportgen.models.glm.families import LOGISTIC
from reportgen.models.glm.likelihoods import Binomial
from reportgen.models.linear_map import CovarianceMap
from reportgen.models.parameters import ParameterIndex
from reportgen.models.response_types import NUMBERS
from reportgen.models.scale import EffectScale, Link, Terminology
from reportgen.report.assembly import DEFAULT_ORDER
from tests.parameters import mark_slow
from tests.support import build_test_report, capture_error_message, extract_prose

STANDARD_ERRORS = ["classical", "HC1", {"cluster": "site"}, {"hac": 2}]
RESPONSES = {
    "linear": "amount",
    "logistic": "event",
    "poisson": "count",
    "negative_binomial": "count",
    "gamma": "exp(amount / 4)",
    "cox": "Surv(days, event)",
    "ordinal": "grade",
    "multinomial": "grade",
    "minimal": "amount",
    "scored": "amount",
    "probit": "event",
}


@immutable
class MinimalModel(FittedModel):
    """Least squares by the normal equations, with no QR and no optional capability."""

    @classmethod
    def fit(cls, family, design, options, companions=()):
        return cls(family, design, options)

    @cached_property
    def x(self):
        return self.design.build_matrix(slice(0, self.n))

    @cached_property
    def coef(self):
        return np.linalg.solve(self.x.T @ self.x, self.x.T @ self.design.y)

    @cached_property
    def parameters(self):
        return ParameterIndex(self.design, len(self.coef), self.design.formula.intercept)

    @cached_property
    def linear_map(self):
        return CovarianceMap(self.parameters, self.coef, np.linalg.inv(self.x.T @ self.x))

    @property
    def dispersion(self):
        return float(np.sum((self.design.y - self.x @ self.coef) ** 2)) / self.df_residual

    @property
    def test_df(self):
        return self.df_residual

    @property
    def fit_statistics(self):
        return {"n": self.n}

    @property
    def engine(self):
        return Engine("numpy", "least squares", "NumPy solved the normal equations.")


class ScoredModel(MinimalModel, HasScores):
    def compute_scores(self, allow_sparse):
        loadings = self.linear_map.compute_loadings(self.x)
        return Scores([(slice(0, self.n), loadings.T)], self.design.y - self.x @ self.coef)


MINIMAL = Family(
    name="minimal",
    label="minimal",
    response_type=NUMBERS,
    model_classes={"plain": MinimalModel},
    build_scale=lambda design: EffectScale(Terminology(), design.formula.response),
)
SCORED = replace(
    MINIMAL,
    name="scored",
    model_classes={"plain": ScoredModel},
    checks=("clusters", "sample_size"),
)
PROBIT_LINK = Link(
    "probit",
    "Probit",
    stats.norm.ppf,
    stats.norm.cdf,
    stats.norm.pdf,
    lambda eta: -eta * stats.norm.pdf(eta),
)
PROBIT_TERMINOLOGY = Terminology(
    subject="the probit of {}",
    mean="adjusted probability",
    modelled_quantity="the probability of such an event",
    equation_lhs="probit of {}",
    in_percent=True,
)
PROBIT = replace(
    LOGISTIC,
    name="probit",
    label="probit",
    likelihood=Binomial(PROBIT_LINK),
    build_scale=lambda design: EffectScale(
        PROBIT_TERMINOLOGY, design.formula.response, PROBIT_LINK
    ),
)
FAMILIES = [*registry.list_family_names(), "minimal", "scored", "probit"]


@pytest.fixture(autouse=True)
def register_test_families(monkeypatch):
    monkeypatch.setattr(registry, "_FAMILIES", dict(registry._FAMILIES))
    for family in (MINIMAL, SCORED, PROBIT):
        registry.register_family(family)


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(4), 240
    x, z, g = rng.normal(size=n), rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    eta = 0.7 * x - 0.3 * z + 0.8 * (g == "b") + 0.4 * x * (g == "c")
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "site": np.arange(n) % 40,
            "amount": 10 + eta + rng.normal(size=n),
            "event": (eta + rng.normal(size=n) > 0).astype(int),
            "count": rng.poisson(np.exp(0.5 + eta / 2) * rng.gamma(4, 0.25, n)),
            "days": np.ceil(rng.exponential(100 * np.exp(-eta))),
            "grade": np.digitize(2 * eta + rng.logistic(size=n), [-0.5, 1]),
        }
    )


@pytest.mark.parametrize(
    "suffixes", [(".json", ".md"), mark_slow(OUTPUT_SUFFIXES)], ids=["text", "every_format"]
)
@pytest.mark.parametrize("family", FAMILIES)
def test_family_renders_every_section(family, suffixes, frame, tmp_path):
    response, equation_count = RESPONSES[family], 2 if family == "multinomial" else 1
    result = reportgen.analyze(
        frame,
        f"{response} ~ x * g + z",
        family=family,
        sections=list(DEFAULT_ORDER),
        style="apa",
        describe_by="g",
        steps=["x", "g"],
        compare={"Smaller": f"{response} ~ x"},
        hypotheses=["`1:x` = `2:z`" if equation_count > 1 else "x = z"],
        predict=[{"x": 0.5, "z": 0, "g": "b", "days": 20}],
        validate={"folds": 3},
    )
    for suffix in suffixes:
        assert result.save(tmp_path / f"report{suffix}").stat().st_size > 500
    results = json.loads((tmp_path / "report.json").read_text())
    assert results["model"]["family"] == family
    assert results["comparison"][0]["f_test"]["df"] == 5 * equation_count
    assert results["comparison"][0]["f_test"]["p_value"] < 0.01
    prediction = results["predictions"][0]
    keys = ("ci_low", "fit", "ci_high")
    if response == "grade":
        keys = ("ci_low_1", "probability_1", "ci_high_1")
    assert prediction[keys[0]] < prediction[keys[1]] < prediction[keys[2]]
    words = (tmp_path / "report.md").read_text().replace("|", " ").split()
    assert {"nan", "None", "inf"}.isdisjoint(word.strip(".,;()") for word in words)


@pytest.mark.parametrize("standard_errors", STANDARD_ERRORS, ids=str)
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "minimal"])
def test_family_supports_every_inference(family, standard_errors, frame):
    formula = f"{RESPONSES[family]} ~ x * g + z"
    model = reportgen.analyze(frame, formula, family=family, standard_errors=standard_errors)
    for key in ("coefficients", "means", "contrasts", "slopes"):
        for row in model.results["model"][key]:
            assert row["ci_low"] < row["estimate"] < row["ci_high"]
            assert (row["p_value"] < 0.05) == (row["ci_low"] * row["ci_high"] > 0)


@pytest.mark.parametrize("standard_errors", STANDARD_ERRORS, ids=str)
def test_model_without_qr_matches_statsmodels(standard_errors, frame):
    options = {
        "classical": {},
        "HC1": {"cov_type": "HC1"},
        "{'cluster': 'site'}": {"cov_type": "cluster", "cov_kwds": {"groups": frame.site}},
        "{'hac': 2}": {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}},
    }[str(standard_errors)]
    expected = smf.ols("amount ~ g + x", frame).fit(use_t=True, **options)
    result = reportgen.analyze(
        frame, "amount ~ g + x", family="scored", standard_errors=standard_errors
    )
    assert result.coefficients["std_error"].tolist() == pytest.approx(expected.bse.tolist())
    assert result.coefficients["p_value"].tolist() == pytest.approx(expected.pvalues.tolist())
    factor_test = result.results["model"]["variables"][0]
    assert factor_test["f_value"] == pytest.approx(expected.f_test(np.eye(4)[1:3]).fvalue)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("standard_errors", "HC1"),
        ("box_cox", True),
        ("best_subsets", True),
        ("selection", {"method": "backward"}),
    ],
)
def test_missing_capability_error_names_both_settings(setting, value, frame):
    message = capture_error_message(frame, "amount ~ x + z", family="minimal", **{setting: value})
    assert f"`{setting}`" in message
    assert "`family: minimal`" in message


def test_probit_matches_statsmodels(frame):
    family = sm.families.Binomial(sm.families.links.Probit())
    expected = smf.glm("event ~ x + z", frame, family=family).fit(tol=1e-13)
    marginal = smf.probit("event ~ x + z", frame).fit(disp=False).get_margeff()
    result = reportgen.analyze(frame, "event ~ x + z", family="probit")
    model = result.results["model"]
    assert result.coefficients["estimate"].tolist() == pytest.approx(expected.params.tolist(), 1e-5)
    assert result.coefficients["std_error"].tolist() == pytest.approx(expected.bse.tolist(), 1e-5)
    assert model["summary"]["log_likelihood"] == pytest.approx(expected.llf)
    assert [e["estimate"] for e in model["marginal_effects"]] == pytest.approx(
        marginal.margeff, 1e-5
    )
    assert "hosmer_lemeshow" in model["checks"]
    assert "ratio" not in model["coefficients"][1]


def test_probit_report_mentions_no_ratio(frame, tmp_path):
    result = reportgen.analyze(frame, "event ~ x + g", family="probit", style="apa")
    text = result.save(tmp_path / "report.md").read_text().lower()
    assert "probit regression" in text
    for phrase in ("odds", "risk ratio", "rate ratio", "times as high", "logistic"):
        assert phrase not in text
    slope = result.coefficients.loc["x", "estimate"]
    prose = extract_prose(build_test_report(frame, "event ~ x + g", family="probit"))
    assert f"{slope:.2f} higher" in prose


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson", "negative_binomial"])
def test_reported_estimates_come_from_statsmodels(family, frame, monkeypatch):
    formula, engine = f"{RESPONSES[family]} ~ x", sm.OLS if family == "linear" else sm.GLM
    expected = reportgen.analyze(frame, formula, family=family)
    assert expected.results["model"]["engine"] == f"statsmodels.{engine.__name__}"
    original_fit = engine.fit

    def fit_and_shift(model, *arguments, **options):
        results = original_fit(model, *arguments, **options)
        results._results.params = results._results.params + 1e-4
        return results

    monkeypatch.setattr(engine, "fit", fit_and_shift)
    actual = reportgen.analyze(frame, formula, family=family)
    shifts = actual.coefficients["estimate"] - expected.coefficients["estimate"]
    assert shifts.abs().min() > 1e-7
