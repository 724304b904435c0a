"""Report sections for logistic and count models."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.document.plots import Figure
from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from reportgen.verify import verify_report
from tests.support import CONFIGS, ROOT, build_test_report, extract_prose

DATA = pd.read_csv(ROOT / "tests/reference/glm.csv")
LEAST_SQUARES_TERMS = re.compile(
    r"Anderson|Breusch|Seq SS|sums? of squares|least squares|PRESS|djusted R²|Predicted R²|η²"
    r"|Cohen|analysis of variance|Added-variable|\bF\b|\bS\b|\bnan\b|eteroscedast"
)
MODELS = {
    "logistic": ("ill ~ x*g + b + log(z)", {"family": "logistic"}, "calibration"),
    "separated": (
        "spared ~ x + g",
        {"family": "logistic", "standard_errors": "HC1"},
        "calibration",
    ),
    "trials": (
        "hits ~ x + g",
        {"trials": "tried", "selection": {"method": "forward"}},
        "residuals",
    ),
    "risk": ("ill ~ x + g", {"family": "poisson", "standard_errors": "HC0"}, "residuals"),
    "rate": ("falls ~ x + g + offset(log(years))", {"family": "poisson"}, "rootogram"),
    "count": ("visits ~ x + b", {"family": "negative_binomial"}, "rootogram"),
}


@pytest.mark.parametrize("style", ["standard", "apa"])
@pytest.mark.parametrize("name", MODELS)
def test_glm_report_contains_no_least_squares_terms(name, style):
    formula, options, figure_name = MODELS[name]
    report = build_test_report(DATA, formula, style=style, **options)
    texts = [extract_prose(report), *(section.title for section in report.sections)]
    for block in report.iter_blocks():
        if isinstance(block, Table | Figure):
            texts += map(to_plain_text, (block.caption, *block.notes))
        if isinstance(block, Table):
            texts += (to_plain_text(column.header) for column in block.columns)
    assert not LEAST_SQUARES_TERMS.findall(" ".join(texts))
    names = {block.name for block in report.iter_blocks() if isinstance(block, Table | Figure)}
    assert {"forest-plot", "marginal-effects", "anova", figure_name} <= names


def test_overview_reports_odds_ratio_and_marginal_effect():
    fit = smf.logit("ill ~ x + b", DATA).fit(disp=False)
    percentage_points = 1000 * fit.get_margeff().margeff[0]
    frame = DATA.assign(ill=np.where(DATA["ill"], "yes", "no"))
    text = extract_prose(
        build_test_report(frame, "ill ~ x + b", sections=["overview"], style="apa")
    )
    assert f"the event (ill is yes) occurs {DATA['ill'].sum()} times" in text
    ratio = np.exp(10 * fit.params["x"])
    assert f"the odds of ill (yes) being {ratio:.2f} times as high" in text
    assert f"the probability is {percentage_points:.1f} percentage points higher" in text
    assert f"OR = {ratio:.2f}, 95% CI" in text


def test_forest_plot_scales_each_ratio_to_its_increment():
    fit = smf.poisson("falls ~ x + g + np.log2(z)", DATA).fit(disp=False)
    report = build_test_report(
        DATA, "falls ~ g + x + log(z)", family="poisson", sections=["effects"]
    )
    (panel,) = next(block for block in report.iter_blocks() if isinstance(block, Figure)).panels
    assert panel.y.categories == ("g: b / a", "g: c / a", "x, per 10", "z, × 2")
    expected = np.exp(fit.conf_int()[0].to_numpy()[1:] * [1, 1, 10, 1])
    assert panel.layers[1].low == pytest.approx(expected)


def test_separation_is_reported_without_overview_section():
    text = extract_prose(
        build_test_report(DATA, "spared ~ g", family="logistic", sections=["summary"])
    )
    assert "g (c) has no finite estimate" in text


def test_separation_notice_uses_labels_instead_of_formula_code():
    options = {
        "family": "logistic",
        "sections": ["overview"],
        "variables": {"g": {"label": "Ward"}},
    }
    text = extract_prose(build_test_report(DATA, "spared ~ C(g) + poly(x, 2):C(g)", **options))
    assert "rows where Ward is c have no events" in text
    assert "So Ward (c) and x × Ward (c) have no finite estimate" in text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["readmission", "junctions"])
def test_example_config_writes_all_formats_and_verifies(name, tmp_path):
    suffixes = ["pdf", "html", "docx", "xlsx", "tex", "md", "csv", "json"]
    reportgen.run(CONFIGS / f"{name}.yaml", output=[tmp_path / f"r.{s}" for s in suffixes], jobs=1)
    assert "Analysis of deviance" in (tmp_path / "r.md").read_text(encoding="utf-8")
    verification = verify_report(tmp_path / "r.pdf", [CONFIGS / f"{name}.csv"])
    assert verification.matches
    assert verification.compared_count > 200
