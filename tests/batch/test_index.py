"""The index, as a page and as a workbook."""

import html
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.cli import execute_command
from tests.benchmarks.drift import simulate_panel, simulate_purchases, simulate_sales

LABELS = "title: Weekly <sales>\nvariables: {units: {label: Sold}, store: {label: Shop}}"


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def write_stores(**stores):
    frame = pd.concat(rows.assign(store=name) for name, rows in stores.items())
    frame.to_csv("data.csv", index=False)
    return frame


def read_page_text():
    body = Path("out/index.html").read_text("utf-8").partition("<body")[2]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def read_sheet(name):
    header, *rows = list(openpyxl.load_workbook("out/index.xlsx")[name].values)[2:]
    return pd.DataFrame([row for row in rows if any(row[1:])], columns=header)


def read_effects(title):
    return (
        read_sheet("effects")
        .query("Effect == @title", local_dict={"title": title})
        .set_index("Group")
    )


def test_index_lists_problems_first_with_config_labels(write_config, rng):
    extra_yaml = f"by: store\nfail_on: drift\n{LABELS}"
    config = write_config(formula="units ~ price", output="out/{group}.csv", extra_yaml=extra_yaml)
    write_stores(**{name: simulate_sales(rng, 90) for name in ("Ayr", "Bath", "Cork", "=1+1")})
    execute_command(["run", config])
    write_stores(
        **{
            "Ayr": simulate_sales(rng, 90),
            "Cork": simulate_sales(rng, 2),
            "=1+1": simulate_sales(rng, 90, slope=4),
        }
    )
    assert execute_command(["run", config]) == 1
    text = read_page_text()
    phrases = [
        "Weekly <sales>",
        "Latest Sold, by Shop",
        "Ayr",
        "slope of price",
        "has gone",
        "too few rows",
        "Fit in the last runs",
    ]
    assert sorted(phrases, key=text.index) == phrases
    reports = read_sheet("reports").set_index("Report")
    assert reports["Status"].to_dict() == {
        "=1+1": "Alert",
        "Bath": "Stale",
        "Cork": "Failed",
        "Ayr": "Fine",
    }
    fits = read_sheet("trend").query("Report == 'Ayr'")["Fit"]
    changed_fits = read_sheet("trend").query("Report == '=1+1'")["Fit"]
    assert " → ".join(f"{100 * fit:.0f}" for fit in changed_fits) + "%" in text
    assert (len(fits), list(read_effects("price, per unit").index)) == (2, ["=1+1", "Ayr"])


def test_contrasts_use_common_reference_level(write_config, rng):
    frame = write_stores(
        A=simulate_sales(rng, 90).query("product != 'Bread'"),
        B=simulate_sales(rng, 90),
        C=simulate_sales(rng, 90),
    )
    reportgen.run(
        write_config(formula="units ~ product", output="out/{group}.csv", extra_yaml="by: store")
    )
    actual = read_effects("product: Eggs against Bread")
    means = frame.query("store == 'B'").groupby("product")["units"].mean()
    assert actual.loc["B", "Estimate"] == pytest.approx(means["Eggs"] - means["Bread"])
    assert (actual.loc["A", "Remark"], pd.isna(actual.loc["A", "Estimate"])) == ("no Bread", True)
    assert "A (no Bread)" in read_page_text()


def test_group_with_one_level_of_interacting_factor_has_no_contrast(write_config, rng):
    write_stores(A=simulate_sales(rng, 90).query("product == 'Eggs'"), B=simulate_sales(rng, 90))
    reportgen.run(
        write_config(
            formula="units ~ price:product", output="out/{group}.csv", extra_yaml="by: store"
        )
    )
    assert read_effects("product: Eggs against Bread").loc["A", "Remark"] == "no estimate"
    assert read_effects("price, per unit").loc["A", "Remark"] == "†"


def test_curve_slope_is_evaluated_at_pooled_mean(write_config, rng):
    low, far = (
        simulate_sales(rng, 200).query("price < 15"),
        simulate_sales(rng, 90).query("price > 16"),
    )
    frame = write_stores(A=low, B=simulate_sales(rng, 200), C=far)
    formula = "units ~ poly(price, 2)"
    reportgen.run(write_config(formula=formula, output="out/{group}.csv", extra_yaml="by: store"))
    slope = np.polyval(np.polyder(np.polyfit(low["price"], low["units"], 2)), frame["price"].mean())
    actual = read_effects("price, per unit")
    assert (actual.loc["A", "Estimate"], actual.loc["C", "Remark"]) == (
        pytest.approx(slope),
        "no estimate",
    )


def test_variable_table_has_column_for_each_response(write_config, rng):
    write_stores(
        A=simulate_sales(rng, 200).assign(
            cost=lambda rows: np.exp(rng.normal(0.1 * rows["price"], 0.01))
        )
    )
    reportgen.run(
        write_config(formula="units, log(cost) ~ price + product", output="out/{response}.csv")
    )
    actual = read_sheet("variables-1").set_index("Variable")
    assert float(actual.loc["price", "units"]) == pytest.approx(2, abs=0.1)
    assert float(actual.loc["price", "log(cost)"][1:]) == pytest.approx(np.exp(0.1), abs=1e-3)
    assert list(actual.loc["product"]) == ["Differs by level", "Not significant"]


def test_logistic_and_absorbed_models_use_their_fit_measures(write_config, rng):
    def make_shops():
        return simulate_panel(rng, 300).assign(
            won=simulate_purchases(rng, 300)["units"].map({0: "no", 1: "yes"})
        )

    rows = (
        write_stores(A=make_shops(), B=make_shops())
        .query("store == 'A'")
        .eval("event = 1 * (won == 'yes')")
    )
    options = {"output": "out/{name}-{group}.csv", "extra_yaml": "by: store"}
    reportgen.run(
        write_config("a", "won ~ price", **options),
        write_config("b", "units ~ price | shop", **options),
    )
    actual = read_sheet("effects").query("Group == 'A'").set_index("Told as")["Estimate"]
    odds = np.exp(smf.logit("event ~ price", rows).fit(disp=0).params["price"])
    within = smf.ols("units ~ price + C(shop)", rows).fit().params["price"]
    assert actual.to_dict() == pytest.approx({"Ratio of odds": odds, "Difference in units": within})
    assert {"AUC", "Within R²"} < set(read_sheet("reports").columns)


def test_plot_labels_all_of_many_groups(write_config, rng):
    names = [f"Store {number}x" for number in range(52)]
    write_stores(**{name: simulate_sales(rng, 12) for name in names})
    reportgen.run(
        write_config(formula="units ~ price", output="out/{group}.csv", extra_yaml="by: store")
    )
    svg_text = "".join(re.findall("<svg.*?</svg>", Path("out/index.html").read_text("utf-8"), re.S))
    assert all(name in svg_text for name in names)


def test_unrelated_workbook_is_not_overwritten(write_config):
    Path("out").mkdir()
    Path("out/index.xlsx").write_text("my budget")
    assert reportgen.run(write_config("a"), write_config("b")).index.name == "index.html"
    assert Path("out/index.xlsx").read_text() == "my budget"
    assert "./reportgen-index.xlsx" in Path("out/index.html").read_text("utf-8")


def test_index_errors_omit_directories(write_config, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("EXPORTS", str(tmp_path / "client-x"))
    configs = (
        write_config("a", data="${EXPORTS}/may/lost.csv"),
        write_config("b", output="data.csv"),
        write_config("c", extra_yaml=f"css: {tmp_path}/client-x/lost.css"),
    )
    assert execute_command(["run", *configs]) == 1
    assert "client-x" in capsys.readouterr().err
    index = Path("index.json").read_text()
    assert all(name in index for name in ("lost.csv", "data.csv", "lost.css"))
    assert "client-x" not in index
    assert tmp_path.name not in index


def test_focal_effect_is_the_only_effect_and_averages_each_group(write_config, rng):
    frame = write_stores(A=simulate_sales(rng, 200).query("price < 15"), B=simulate_sales(rng, 200))
    formula, extra_yaml = "units ~ product * price", "by: store\nfocal_predictor: product"
    reportgen.run(write_config(formula=formula, output="out/{group}.csv", extra_yaml=extra_yaml))
    actual = read_effects("product: Eggs against Bread")
    for store, rows in frame.groupby("store"):
        fit = smf.ols(formula, rows).fit()
        eggs, bread = (fit.predict(rows.assign(product=name)).mean() for name in ("Eggs", "Bread"))
        assert actual.loc[store, "Estimate"] == pytest.approx(eggs - bread)
    page_text = read_page_text()
    assert "product: Eggs against Bread" in page_text
    assert "price, per unit" not in page_text
