"""Hierarchical regression and model comparison tables."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reportgen
from reportgen.document.tables import Table, format_column
from reportgen.document.text import to_plain_text
from reportgen.verify import verify_report
from tests.parameters import limit_examples
from tests.support import (
    ROOT,
    assert_contains,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    load_sample_frame,
)

R_REFERENCE = json.loads((ROOT / "tests/reference/tables.json").read_text())
DATA = load_sample_frame()
DATA["event"], DATA["count"] = (DATA.z > 21.5).astype(int), np.round(DATA.v**3 / 100)
STEPS = {"Background": ["u", "h"], "Dose": "x"}


def build_table_rows(formula, name="comparison", frame=DATA, **options):
    """Return the formatted rows, header first, and the notes of the table in section `name`."""
    report = build_test_report(frame, formula, sections=name, **options)
    table = next(block for block in report.iter_blocks() if isinstance(block, Table)).truncated
    columns = (
        [
            to_plain_text(c.header),
            *(to_plain_text(cell.text) for cell in format_column(c, report.numbers)),
        ]
        for c in table.columns
    )
    return [list(row) for row in zip(*columns, strict=True)], " ".join(
        map(to_plain_text, table.notes)
    )


@pytest.mark.parametrize("errors", ["classical", "HC3"])
def test_step_tests_match_r(errors):
    options = {"steps": STEPS, "weights": "w", "standard_errors": errors}
    steps = compute_results(DATA, "y ~ x*g + u + h", **options)["steps"]
    assert_contains(steps, R_REFERENCE["steps"][errors])
    assert extract_field(steps, "name") == ["Background", "Dose", "Step 3"]
    assert steps[2]["terms"] == ["g", "x:g"]


@pytest.mark.parametrize(("family", "y"), [("logistic", "event"), ("negative_binomial", "count")])
def test_glm_step_likelihood_ratio_tests_match_r(family, y):
    steps = compute_results(DATA, f"{y} ~ x*g + u + h", family=family, steps=STEPS)["steps"]
    assert_contains(steps, R_REFERENCE["steps"][family], 1e-6)


def test_compared_negative_binomial_models_estimate_separate_theta():
    compare = {"Small": "count ~ x", "Poisson": {"family": "poisson"}, "Line": {"family": "linear"}}
    options = {"family": "negative_binomial", "compare": compare}
    small, *others = compute_results(DATA, "count ~ x + g + u", **options)["comparison"]
    assert_contains(small["model"]["summary"]["theta"], R_REFERENCE["nested_counts"]["theta"], 1e-6)
    assert_contains(small["f_test"], R_REFERENCE["nested_counts"]["f_test"], 1e-6)
    assert extract_field(others, "f_test") == [None, None]
    rows, _ = build_table_rows("count ~ x + g + u", **options)
    assert ["Family", "Negative binomial", "Negative binomial", "Poisson", "Linear"] in rows
    assert [bool(cell) for cell in next(row for row in rows if row[0] == "BIC")] == [1, 1, 1, 1, 0]


def test_robust_glm_comparison_matches_wald_test_in_r():
    options = {"family": "logistic", "standard_errors": "HC0", "compare": {"A": "event ~ x"}}
    compared = compute_results(DATA, "event ~ x + g + u", **options)["comparison"][0]
    assert_contains(compared["f_test"], R_REFERENCE["nested_wald"], 1e-6)


def test_table_shows_odds_ratios_next_to_linear_coefficients():
    compare = {"Event": {"formula": "event ~ x + g", "family": "logistic"}}
    table = {"ratios": True, "digits": 2, "stars": [], "show": "g[b]"}
    rows, _ = build_table_rows("y ~ x + g", compare=compare, table=table)
    b, error = R_REFERENCE["columns"]["Event"][2].values()
    ratio, low, high = (f"{np.exp(b + z * error):.2f}" for z in (0, -1.959964, 1.959964))
    assert [rows[1][2], rows[2][2]] == [ratio, f"[{low}, {high}]"]
    assert ["Estimates", "Coefficient", "Odds ratio"] in rows


@limit_examples(10)
@given(st.permutations(["x", "g", "x:g", "h"]))
def test_r_squared_changes_sum_to_total_in_any_step_order(order):
    results = compute_results(DATA, "y ~ x*g + h", steps=order[:-1])
    r_squared = [0, *(step["model"]["summary"]["r_squared"] for step in results["steps"])]
    assert extract_field(results["steps"], "r_squared_change") == pytest.approx(
        [b - a for a, b in pairwise(r_squared)], abs=1e-12
    )
    assert r_squared[-1] == pytest.approx(results["model"]["summary"]["r_squared"])
    assert sum(step["f_test"]["df"] for step in results["steps"]) == 6


def test_steps_table_and_text_use_apa_style():
    options = {"steps": STEPS, "weights": "w", "style": "apa"}
    rows, _ = build_table_rows("y ~ x*g + u + h", "steps", **options)
    assert rows[0] == ["Step and term", "b", "SE", "β", "R²", "ΔR²", "F", "df", "Error df", "p"]
    f = R_REFERENCE["steps"]["classical"][1]["f_test"]["f_value"]
    assert ["Step 2: Dose", "", "", "", ".910", ".894", f"{f:.2f}", "1", "66", "< .001"] in rows
    text = extract_prose(build_test_report(DATA, "y ~ x*g + u + h", sections="overview", **options))
    assert "Step 1 (Background) added u and h, which did not significantly improve" in text
    assert f"added x, which significantly improved the fit, ΔR² = .894, F(1, 66) = {f:.2f}" in text


def test_compared_models_with_separate_settings_match_r():
    compare = {
        "Weighted": {"weights": "w"},
        "Late": {"where": "x > 20"},
        "Clustered": {"standard_errors": {"cluster": "site"}},
    }
    comparison = compute_results(DATA, "y ~ x + g", compare=compare)["comparison"]
    for other in comparison:
        assert_contains(other["model"]["coefficients"], R_REFERENCE["columns"][other["name"]])
    assert extract_field(comparison, "relation") == ["other weights", "other rows", "equivalent"]
    rows, _ = build_table_rows("y ~ x + g", compare=compare)
    assert ["Weights", "None", "w", "None", "None"] in rows
    assert ["Rows", "All", "All", "x > 20", "All"] in rows
    assert ["Standard errors", *["Classical"] * 3, "Clustered by site"] in rows


def test_compared_models_share_rows_unless_where_differs():
    frame = DATA.assign(u=DATA.u.mask(DATA.index < 5), v=DATA.v.mask(DATA.index > 59))
    compare = {"U": "y ~ x + u", "V": {"formula": "y ~ v", "where": None}}
    results = compute_results(frame, "y ~ x", where="k > 0 and x > 6", compare=compare)
    shared_count = ((frame.k > 0) & (frame.x > 6) & frame.u.notna()).sum()
    assert [other["model"]["summary"]["n"] for other in results["comparison"]] == [shared_count, 60]
    assert (
        results["comparison_base"]["summary"]["n"]
        == shared_count
        < results["model"]["summary"]["n"]
    )


@pytest.mark.slow
def test_verify_preserves_null_override_in_compared_model(tmp_path):
    compare = {"Plain": {"weights": None, "where": None}}
    DATA.to_csv(data := tmp_path / "data.csv", index=False)
    options = {"weights": "w", "where": "x > 9", "compare": compare, "steps": ["g"]}
    options |= {"describe_by": "h", "sections": "summary", "table": {"stars": []}}
    config = {"data": "data.csv", "formula": "y ~ x + g", **options}
    (tmp_path / "a.yaml").write_text(json.dumps(config))
    reportgen.run(tmp_path / "a.yaml")
    assert verify_report(tmp_path / "a.pdf", [data]).differences == ()


def test_table_settings_control_names_order_rows_stars_and_digits():
    table = {
        "name": "Full",
        "order": ["Late"],
        "show": ["g", "x"],
        "stars": [0.7, 0.01],
        "digits": 2,
    }
    rows, notes = build_table_rows("y ~ x + g", compare={"Late": {"where": "x > 20"}}, table=table)
    assert rows[0] == ["Term", "Late", "Full"]
    assert [row[0] for row in rows[1:8:2]] == ["g (b)", "g (c)", "x", "Response"]
    x = R_REFERENCE["columns"]["Late"][1]
    assert [rows[5][1], rows[6][1]] == [f"{x['estimate']:.2f}**", f"({x['std_error']:.2f})"]
    assert "* p < 0.7, ** p < 0.01. Reference level: g, a." in notes


def test_reordered_interaction_shares_row_and_r_squared_change_is_nonnegative():
    compare = {"Reordered": "y ~ g*x + u", "Smaller": "y ~ x"}
    rows, _ = build_table_rows("y ~ x*g", compare=compare, table={"order": "Reordered"})
    interaction_rows = [row for row in rows if "×" in row[0]]
    assert [row[0] for row in interaction_rows] == ["x × g (b)", "x × g (c)"]
    assert all(row[1] and row[2] and not row[3] for row in interaction_rows)
    _, reordered, base, smaller = next(row for row in rows if row[0].startswith("ΔR²"))
    r_squared = next(row for row in rows if row[0] == "R²")
    assert float(smaller) == pytest.approx(float(r_squared[2]) - float(r_squared[3]), abs=0.0011)
    assert float(reordered) >= 0
    assert not base


def test_absorbed_model_tests_match_dummy_coding():
    def compute_f_tests(formula, **compare):
        return extract_field(
            compute_results(DATA, formula, compare=compare)["comparison"], "f_test"
        )

    absorbed = compute_f_tests(
        "y ~ x + z | site", A="y ~ x | site", B="y ~ x", C="y ~ x + z | site + g"
    )
    dummies = compute_f_tests(
        "y ~ x + z + C(site)", A="y ~ x + C(site)", B="y ~ x", C="y ~ x+z+C(site)+g"
    )
    assert_contains(absorbed, dummies)
    compare = {"Same": "y ~ x + C(site)", "Other": "y ~ x | g"}
    comparison = compute_results(DATA, "y ~ x | site", compare=compare)["comparison"]
    assert extract_field(comparison, "relation") == ["equivalent", "other effects"]
    steps = compute_results(DATA, "y ~ x + z | site", steps=["x"])["steps"]
    assert_contains(steps[1]["f_test"], dummies[0])
    within = steps[1]["model"]["summary"]["r_squared_within"]
    assert sum(extract_field(steps, "r_squared_change")) == pytest.approx(within)


def test_singletons_are_dropped_only_from_absorbing_model():
    frame = DATA.assign(site=DATA.site.mask(DATA.index == 0, 99))
    options = {"compare": {"Pooled": "y ~ x"}, "standard_errors": {"cluster": ["site", "k"]}}
    rows, _ = build_table_rows("y ~ x | site", frame=frame, **options)
    assert ["n", "69", "70"] in rows
    assert ["site fixed effects", "Yes", "No"] in rows
    assert ["Standard errors", *["Clustered by site and k"] * 2] in rows


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"steps": ["x", "u"]}, '"u" is not a term'),
        ({"steps": ["x", "x"]}, "adds no term"),
        ({"steps": ["x"], "selection": {"method": "backward"}}, "Remove one"),
        ({"table": {"order": ["Nope"]}}, 'no model is named "Nope"'),
        ({"table": {"show": ["u"]}}, 'no model has the term "u"'),
        ({"table": {"digit": 2}}, "digits"),
        ({"table": {"name": "A"}, "compare": {"A": "y ~ x"}}, "Rename"),
        ({"compare": {"A": {"wher": "x > 1"}}}, '"where"'),
        ({"compare": {"A": {"where": "x > 1000"}}}, 'model "A", no rows are left'),
        ({"compare": {"A": {"standard_errors": {"clustr": "site"}}}}, '"cluster"'),
    ],
)
def test_invalid_setting_raises_specific_error(options, expected_message):
    assert expected_message in capture_error_message(DATA, "y ~ x + g", **options)


def test_fixed_effects_row_counts_dummies_but_not_trend():
    compare = {"Dummies": "y ~ x + C(site)", "Trend": "y ~ x + site", "Pooled": "y ~ x"}
    rows, _ = build_table_rows("y ~ x | site", compare=compare, table={"show": "x"})
    assert ["site fixed effects", "Yes", "Yes", "No", "No"] in rows
    assert ["site", "Yes", "Yes", "Yes", "No"] in rows


def test_table_indicates_which_models_contain_hidden_terms():
    compare = {"Crude": "y ~ x + h", "Partly": "y ~ x + h + g"}
    rows, notes = build_table_rows("y ~ x + h + g + u + z", compare=compare, table={"show": "x"})
    assert ["g", "Yes", "No", "Yes"] in rows
    assert ["u and z", "Yes", "No", "No"] in rows
    assert "Not shown, but in every model: h." in notes


@pytest.mark.parametrize("style", [{}, {"style": "apa"}])
@pytest.mark.parametrize(("scale", "decimals"), [(1, 3), (100, 5)])
def test_ratio_and_interval_use_enough_shared_decimals(style, scale, decimals):
    options = {"family": "logistic", "table": {"ratios": True, "stars": [], "show": "x"}, **style}
    rows, _ = build_table_rows("event ~ x + g", frame=DATA.assign(x=DATA.x * scale), **options)
    b, error = R_REFERENCE["columns"]["Event"][1].values()
    values = (np.exp((b + z * error) / scale) for z in (0, -1.959964, 1.959964))
    ratio, low, high = (f"{value:.{decimals}f}" for value in values)
    assert [rows[1][1], rows[2][1]] == [ratio, f"[{low}, {high}]"]


def test_table_columns_store_interval_limits_as_numbers():
    table = {"ratios": True, "show": "g[b]", "name": "A"}
    report = build_test_report(
        DATA, "event ~ x + g", family="logistic", table=table, sections="comparison"
    )
    columns = {c.header: c for block in report.iter_blocks() for c in block.columns}
    b, error = R_REFERENCE["columns"]["Event"][2].values()
    assert columns["A: upper"].entries[0] == pytest.approx(np.exp(b + 1.959964 * error), 1e-5)


def test_missing_std_error_notice_names_compared_model():
    compare = {"Sites": {"formula": "y ~ x + C(site)", "standard_errors": {"cluster": "site"}}}
    text = extract_prose(build_test_report(DATA, "y ~ x", compare=compare, sections="comparison"))
    assert "Sites. There is no standard error or test for site" in text


def test_steps_table_lists_new_terms_last_and_notes_units():
    options = {"steps": ["u", "x"], "variables": {"x": {"unit": "mg"}}}
    rows, notes = build_table_rows("y ~ z + x + u", "steps", **options)
    assert [row[0] for row in rows[-5:]] == ["Step 3", "Constant", "u", "x", "z"]
    design = np.column_stack([np.ones(len(DATA)), DATA[["u", "x", "z"]]])
    coefficients = [float(row[1].rstrip("*").replace("−", "-")) for row in rows[-4:]]
    assert coefficients == pytest.approx(np.linalg.lstsq(design, DATA.y)[0], rel=0.02)
    assert "Unit: x, mg." in notes


def test_anova_note_gives_clustered_denominator_df():
    _, notes = build_table_rows("y ~ x + g", "anova", standard_errors={"cluster": "site"})
    assert f"denominator has {DATA.site.nunique() - 1} degrees of freedom" in notes
    assert "denominator" not in build_table_rows("y ~ x + g", "anova", standard_errors="HC1")[1]
