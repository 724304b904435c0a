"""A kind of response joins through its extension points, and shared code never asks for it."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.analysis.core import ResponseResults
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.response import ResponseFindings
from reportgen.analysis.prediction.method import PredictionMethod
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.document.report import Paragraph
from reportgen.models import registry
from reportgen.report.findings.base import render_sentences
from reportgen.report.response import ResponseReport

PACKAGE = Path(reportgen.__file__).parent
KIND_ATTRIBUTES = {"survival", "follow_up", "has_follow_up", "categories", "has_categories"}
KIND_MODULES = ("reportgen.models.cox", "reportgen.models.categorical")
EXTENSION_DIRECTORIES = {"survival", "categories"}


class LargestResponse(Finding):
    kind = "largest_response"

    def __init__(self, value):
        self.value = value


@render_sentences.register
def describe_largest_response(finding: LargestResponse, _):
    yield f"The largest response is {finding.value:g}."


class PointPrediction(PredictionMethod):
    def predict(self, encoded, weights):
        predicted, leverage = super().predict(encoded, weights)
        return PredictedValues(predicted.mean, None), leverage


class RangeResults(ResponseResults):
    def extend_results(self, results):
        return results | {"range": float(np.ptp(self.analysis.design.y))}


class RangeFindings(ResponseFindings):
    def find_descriptions(self, analysis):
        yield LargestResponse(analysis.design.y.max())


def build_replacement_section(_):
    yield Paragraph("This section is replaced.")


class RangeReport(ResponseReport):
    section_builders = {"equation": build_replacement_section}  # noqa: RUF012


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    x = rng.normal(size=90)
    return pd.DataFrame(
        {
            "x": x,
            "days": np.arange(90) + 1,
            "event": (x + rng.normal(size=90) > 0).astype(int),
            "grade": np.digitize(x + rng.logistic(size=90), [-1, 1]),
        }
    )


def test_response_type_defined_outside_the_package_extends_the_report(frame, tmp_path, monkeypatch):
    classes = {
        "prediction": PointPrediction,
        "results": RangeResults,
        "findings": RangeFindings,
        "report": RangeReport,
    }
    extensions = {point: f"{__name__}:{cls.__name__}" for point, cls in classes.items()}
    linear = registry.get_family("linear")
    response_type = replace(linear.response_type, extensions=extensions)
    family = replace(linear, name="ranged", response_type=response_type)
    monkeypatch.setitem(registry._FAMILIES, "ranged", family)

    result = reportgen.analyze(
        frame, "days ~ x", family="ranged", predict=[{"x": 0}], sections=["overview", "equation"]
    )

    assert result.results["range"] == 89
    assert result.results["predictions"][0]["pi_low"] is None
    text = result.save(tmp_path / "report.html").read_text()
    assert "The largest response is 90." in text
    assert "This section is replaced." in text


@pytest.mark.parametrize("layout", ["paper", "brief"])
@pytest.mark.parametrize(
    ("family", "response", "caption"),
    [
        ("cox", "Surv(days, event)", "Predicted probability of survival"),
        ("ordinal", "grade", "Predicted probability of each category of grade"),
    ],
)
def test_short_layout_names_the_predicted_quantity(
    family, response, caption, layout, frame, tmp_path
):
    result = reportgen.analyze(
        frame, f"{response} ~ x", family=family, layout=layout, predict=[{"x": 0, "days": 20}]
    )
    assert caption in result.save(tmp_path / "report.html").read_text()


def iter_kind_references(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(KIND_MODULES):
            yield node.module
        elif isinstance(node, ast.Attribute) and node.attr in KIND_ATTRIBUTES:
            owner = ast.unparse(node.value).rpartition(".")[2]
            if owner in ("formula", "design", "model", "analysis", "response_type"):
                yield f"{owner}.{node.attr}"


def test_shared_code_does_not_refer_to_survival_or_categories():
    paths = [path for name in ("analysis", "report") for path in (PACKAGE / name).rglob("*.py")]
    references = {
        path.relative_to(PACKAGE).as_posix()
        for path in paths
        if path.parent.name not in EXTENSION_DIRECTORIES and any(iter_kind_references(path))
    }
    assert references == {"report/sections/survival.py", "report/sections/proportional_hazards.py"}
