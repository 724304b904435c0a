"""`verify` on reports from release 2.0.0, stored or simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfWriter

import reportgen
from reportgen.cli import execute_command
from reportgen.verify import verify_report
from tests.support import ROOT, build_test_report

STORED = ROOT / "tests/stored/release-2.0.0"
DATA = pd.read_csv(STORED / "data.csv")


def list_rule_names(verification):
    return [text.partition(".")[0] for text in verification.corrections]


def write_attachments(path, config, results):
    writer = PdfWriter()
    writer.add_blank_page(100, 100)
    stored_config = {"format_version": 1, "config": config}
    for name, content in (("config.json", stored_config), ("results.json", results)):
        writer.add_attachment(name, json.dumps(content).encode())
    writer.write(path)
    return path


def verify_legacy_report(directory, frame, settings, earlier_settings):
    """Verify a report that stores `settings`, and whose results `earlier_settings` reproduce."""
    frame.to_csv(data := directory / "data.csv", index=False)
    options = {"data": {"path": str(data)}, **settings}
    earlier_options = options | earlier_settings | {"marginal_means": "balanced"}
    earlier_options["data"] = options["data"] | earlier_settings.get("data", {})
    (directory / "r.yaml").write_text(json.dumps(earlier_options))
    reportgen.run(directory / "r.yaml", output=directory / "r.json")
    results = json.loads((directory / "r.json").read_text())
    return verify_report(write_attachments(directory / "r.pdf", options, results), [data])


def test_pdf_with_factors_and_weights_verifies(capsys):
    arguments = ["verify", str(STORED / "factors.pdf"), "--data", str(STORED / "data.csv")]
    assert execute_command(arguments) == 0
    output = capsys.readouterr().out
    assert "Changed rule: Adjusted means." in output
    assert "Changed rule: Weights in a logistic or count model." in output


def test_pdf_with_corrected_numbers_names_each_rule():
    verification = verify_report(STORED / "corrected.pdf", [STORED / "data.csv"])
    assert not verification.matches
    assert list_rule_names(verification) == [
        "Adjusted means",
        "Nested factors",
        "Degrees of freedom of absorbed factors",
        "Cross-validated AUC",
        "AIC in a comparison",
    ]


def test_no_rule_is_named_for_other_data(tmp_path):
    DATA[1:].to_csv(tmp_path / "data.csv", index=False)
    assert verify_report(STORED / "corrected.pdf", [tmp_path / "data.csv"]).corrections == ()


@pytest.mark.parametrize("options", [{}, {"standard_errors": "classical"}])
def test_new_report_stores_what_distinguishes_it_from_an_earlier_one(options):
    report = build_test_report(DATA, "ill ~ g", family="logistic", weights="w", **options)
    config = json.loads(report.config_json)["config"]
    assert config["marginal_means"] == "observed"
    assert config.get("standard_errors") == options.get("standard_errors")


def test_doubtful_codes_are_checked_as_real_values(tmp_path):
    frame = DATA.assign(x=np.where(DATA.index < 4, 777, DATA.x))
    earlier = {"variables": {"x": {"missing": []}}}
    verification = verify_legacy_report(tmp_path, frame, {"formula": "visits ~ x"}, earlier)
    assert verification.matches
    assert list_rule_names(verification) == ["Missing-value codes"]


def test_doubtful_totals_are_checked_as_observations(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(50, 5, (2, 6, 12)).round(1)
    x, y = np.concatenate([values, values.mean(axis=2, keepdims=True).round(2)], axis=2)
    year, month = np.meshgrid(np.arange(2000, 2006), np.arange(1, 14), indexing="ij")
    columns = {"year": year, "month": month, "x": x, "y": y}
    frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    earlier = {"data": {"totals": "keep"}}
    verification = verify_legacy_report(tmp_path, frame, {"formula": "y ~ x"}, earlier)
    assert verification.matches
    assert list_rule_names(verification) == ["Totals"]


def test_rows_that_three_valued_logic_keeps_name_the_rule(tmp_path):
    frame = DATA.assign(w=DATA.w.where(DATA.index % 5 > 0))
    settings = {"formula": "visits ~ x", "where": "ill == 1 or w > 1"}
    earlier = {"where": "(ill == 1 or w > 1) and w == w"}
    verification = verify_legacy_report(tmp_path, frame, settings, earlier)
    assert not verification.matches
    assert list_rule_names(verification) == ["Missing values in a condition"]


def test_ivreg_formula_error_names_the_rule(tmp_path):
    settings, earlier = {"formula": "visits ~ x + w | w + ill"}, {"formula": "visits ~ x | w + ill"}
    with pytest.raises(reportgen.ReportError, match="Changed rule: An ivreg formula"):
        verify_legacy_report(tmp_path, DATA, settings, earlier)


@pytest.mark.parametrize(("is_tied", "matches"), [(True, True), (False, False)])
def test_refit_without_an_equally_influential_row_is_not_a_difference(is_tied, matches, tmp_path):
    # Rows 1 and 2 are their level's only ones, so they have the same Cook's distance.
    y = [-3, 3, *np.random.default_rng(0).normal(size=30)]
    frame = pd.DataFrame({"g": ["rare"] * 2 + ["a", "b"] * 15, "y": y})
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    options = {"data": {"path": str(data)}, "formula": "y ~ g", "marginal_means": "observed"}
    (tmp_path / "r.yaml").write_text(json.dumps(options))
    reportgen.run(tmp_path / "r.yaml", output=tmp_path / "r.json")
    results = json.loads((tmp_path / "r.json").read_text())
    (row,) = results["sensitivity"]["rows"]
    results["sensitivity"]["rows"] = [3 - row if is_tied else 5]
    verification = verify_report(write_attachments(tmp_path / "r.pdf", options, results), [data])
    assert verification.matches == matches
