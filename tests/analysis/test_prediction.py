"""Predictions in the response's original units, and their warnings."""

import json

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.analysis.records import LazyRecords, encode_json
from tests.support import compute_results, extract_field, join_notices, load_sample_frame

DATA = load_sample_frame()
NUMERIC_COLUMNS = ["prediction", "ci_low", "ci_high", "pi_low", "pi_high"]


def test_weighted_log_model_predictions_match_r_and_keep_index():
    """exp(predict(lm(log(y) ~ x + g, weights = w), new, interval = ..., weights = new$w))"""
    new_rows = pd.DataFrame({"x": [12, 60], "g": ["b", "c"], "w": [2, 0.5]}, index=["p", "p"])
    predictions = reportgen.analyze(DATA, "log(y) ~ x + g", weights="w").predict(new_rows)
    assert list(predictions.columns) == [*NUMERIC_COLUMNS, "warning"]
    assert predictions.index.equals(new_rows.index)
    expected = [
        [55.7410949257, 53.8286397645, 57.721496904, 48.9006632723, 63.5383950974],
        [95.8960396502, 91.7968569062, 100.178271136, 74.2278231422, 123.8895340226],
    ]
    assert predictions[NUMERIC_COLUMNS].to_numpy() == pytest.approx(np.array(expected), rel=1e-10)
    assert pd.isna(predictions.warning.iloc[0])
    assert predictions.warning.iloc[1] == "Extrapolation: x is above its fitted range, 5.2 to 59.7."


@pytest.mark.parametrize(
    ("response", "forward"),
    [
        ("log1p(y)", np.log1p),
        ("sqrt(y)", np.sqrt),
        ("log10(y / 1000 + 1)", lambda y: np.log10(y / 1000 + 1)),
        ("I(1 / y)", lambda y: 1 / y),
        ("I(-2 / sqrt(y))", lambda y: -2 / np.sqrt(y)),
        ("log2(200 - y)", lambda y: np.log2(200 - y)),
        ("y^2", np.square),
        ("standardize(y)", lambda y: (y - DATA.y.mean()) / DATA.y.std()),
        ("log(y / (200 - y))", lambda y: np.log(y / (200 - y))),
    ],
)
def test_predictions_are_back_transformed(response, forward):
    back_transformed = reportgen.analyze(DATA, f"{response} ~ x").predict(DATA)
    expected = reportgen.analyze(DATA.assign(y=forward(DATA.y)), "y ~ x").predict(DATA)
    assert (
        np.diff(back_transformed[["pi_low", "ci_low", "prediction", "ci_high", "pi_high"]]) > 0
    ).all()
    transformed = np.sort(forward(back_transformed[NUMERIC_COLUMNS].to_numpy()))
    assert transformed == pytest.approx(np.sort(expected[NUMERIC_COLUMNS].to_numpy()))


def test_back_transformation_skips_noninvertible_operations():
    rate = reportgen.analyze(DATA, "log(y / z) ~ x").predict(DATA).prediction
    log_rate = np.polyval(np.polyfit(DATA.x, np.log(DATA.y / DATA.z), 1), DATA.x)
    assert rate.to_numpy() == pytest.approx(np.exp(log_rate))
    square = reportgen.analyze(DATA, "u^2 ~ x").predict(DATA).prediction  # u has both signs
    assert square.to_numpy() == pytest.approx(np.polyval(np.polyfit(DATA.x, DATA.u**2, 1), DATA.x))


def test_negative_square_root_prediction_is_clamped_to_zero():
    predictions = (
        reportgen.analyze(DATA, "sqrt(y) ~ x").predict(pd.DataFrame({"x": [-900]})).iloc[0]
    )
    assert predictions.prediction == predictions.pi_low == 0
    assert "sqrt(y) cannot take" in predictions.warning


def test_date_response_is_predicted_as_date():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 2, 1, 10, 12, 11], "D")
    frame = pd.DataFrame({"due": days, "x": [0, 0, 0, 1, 1, 1]})
    predictions = reportgen.analyze(frame, "due ~ x").predict(frame)
    assert predictions.prediction.iloc[-1] == pd.Timestamp("2024-01-12")


def test_invalid_cell_affects_only_its_row():
    frame = DATA.assign(day=pd.date_range("2024-01-01", periods=len(DATA)))
    result = reportgen.analyze(frame, "y ~ log(x) + g + day")
    valid_row = {"x": "20.5", "g": "a", "day": "2024-02-01"}
    invalid_cases = [
        ({"x": "ask Tom"}, 'x cannot be read from "ask Tom"'),
        ({"x": "inf"}, 'x cannot be read from "inf"'),
        ({"x": "12.5 b"}, 'x cannot be read from "12.5 b"'),
        ({"x": "0"}, "log(x) is not a finite number"),
        ({"x": None}, "x is missing"),
        ({"g": "herbs"}, '"herbs" is not a level of g'),
        ({"day": "soon"}, 'day cannot be read from "soon"'),
    ]
    predictions = result.predict(
        pd.DataFrame([valid_row, *(valid_row | cells for cells, _ in invalid_cases)])
    )
    assert predictions.prediction[0] == result.predict(pd.DataFrame([valid_row])).prediction[0]
    assert predictions[NUMERIC_COLUMNS][1:].isna().all(axis=None)
    for warning, (_, expected_message) in zip(predictions.warning[1:], invalid_cases, strict=True):
        assert expected_message in warning


def test_unlisted_level_code_affects_only_its_row():
    variables = {"k": {"levels": {code: f"k{code}" for code in sorted(set(DATA.k))}}}
    result = reportgen.analyze(DATA, "y ~ k", variables=variables)
    predictions = result.predict(pd.DataFrame({"k": [2, 99]}))
    assert predictions.prediction[0] == pytest.approx(DATA.y[DATA.k == 2].mean())
    assert '"99" is not a level of k' in predictions.warning[1]


def test_missing_weight_omits_only_prediction_interval():
    predictions = reportgen.analyze(DATA, "y ~ x", weights="w").predict(DATA[["x"]][:1]).iloc[0]
    assert predictions[NUMERIC_COLUMNS].isna().tolist() == [False, False, False, True, True]
    assert "weight above 0 in w" in predictions.warning


def test_extrapolation_matches_definition_with_singleton_level():
    frame = DATA.assign(g=["solo", *DATA.g[1:]], v=DATA.x / 3 + DATA.u)
    rng = np.random.default_rng(5)
    new_rows = pd.DataFrame({"x": rng.uniform(0, 65, 300), "v": rng.uniform(0, 30, 300), "g": "a"})
    rows = pd.concat([frame, new_rows])
    x = np.column_stack([rows[["x", "v"]], pd.get_dummies(rows.g)]).astype(float)
    leverage = np.sum(x @ np.linalg.inv(x[:70].T @ x[:70]) * x, axis=1)
    is_out_of_range = ~(
        new_rows.x.between(DATA.x.min(), DATA.x.max())
        & new_rows.v.between(frame.v.min(), frame.v.max())
    )
    is_high_leverage = leverage[70:] > leverage[1:70].max()
    predictions = compute_results(frame, "y ~ x + v + g", predict=new_rows)["predictions"]
    assert extract_field(predictions, "extrapolation") == list(is_out_of_range | is_high_leverage)
    hidden_extrapolations = np.flatnonzero(is_high_leverage & ~is_out_of_range)
    assert len(hidden_extrapolations)
    assert all(
        " all x," in predictions[index]["warning"] or " all v," in predictions[index]["warning"]
        for index in hidden_extrapolations
    )


def test_fitted_rows_are_not_flagged_as_extrapolation():
    result = reportgen.analyze(DATA, "y ~ cr(x, df=3) + z * g", weights="w")
    assert result.predict(DATA).warning.isna().all()


def test_json_explains_missing_prediction():
    new_rows = pd.DataFrame({"x": [10, 10, 10], "g": ["a", "herbs", "moss"]})
    results = compute_results(DATA, "y ~ x + g", predict=new_rows)
    assert [key for key, value in results["predictions"][1].items() if value is not None] == [
        "warning"
    ]
    assert 'new rows 2 and 3: "herbs"' in join_notices(results)


def test_new_rows_without_group_get_notice():
    new_rows = pd.DataFrame({"x": [10, 10], "g": ["a", "herbs"]})
    results = reportgen.analyze(DATA, "y ~ x", by="g", predict=new_rows)["a"].results
    assert "no prediction for new row 2: no report is for that g" in join_notices(results)


def test_lazy_records_encode_like_plain_records():
    values = np.arange(50_000) / 4
    text = encode_json({"a": {"b": [1]}, "rows": LazyRecords(v=values, w=None), "z": 1})
    expected = {"a": {"b": [1]}, "rows": [{"v": v, "w": None} for v in values.tolist()], "z": 1}
    assert text.decode() == json.dumps(expected, indent=2) + "\n"


def test_logistic_probabilities_match_r():
    """plogis of predict(glm(u > 0 ~ x + g, binomial), new, se.fit = TRUE) and of its limits."""
    frame = DATA.assign(e=np.where(DATA.u > 0, "yes", "no"))
    new_rows = pd.DataFrame({"x": [12, 60], "g": ["b", "c"]})
    result = reportgen.analyze(frame, "e ~ x + g", predict=new_rows)
    expected = [[0.711920183, 0.447836737, 0.882764266], [0.362502580, 0.109753326, 0.723967114]]
    predictions = result.predict(new_rows)
    assert predictions[NUMERIC_COLUMNS[:3]].to_numpy() == pytest.approx(
        np.array(expected), rel=1e-6
    )
    assert predictions[NUMERIC_COLUMNS[3:]].isna().all(axis=None)
    std_errors = extract_field(result.results["predictions"], "std_error")
    assert std_errors == pytest.approx([0.116583497406, 0.180250458014])
    assert result.predict(frame).warning.isna().all()


def test_separated_level_has_warning_and_no_prediction():
    frame = DATA.assign(e=((DATA.u > 0) & (DATA.g != "c")).astype(int))
    predictions = reportgen.analyze(frame, "e ~ x + g", family="logistic").predict(frame)
    assert predictions.prediction.isna().tolist() == (frame.g == "c").tolist()
    assert predictions.warning.dropna().str.contains("same outcome").all()


def test_absorbed_level_predictions_match_dummy_coding():
    new_rows = pd.DataFrame({"x": [20, 20, 90], "site": [3, 77, 4]})
    absorbed = reportgen.analyze(DATA, "log(y) ~ x | site").predict(new_rows)
    dummies = reportgen.analyze(DATA, "log(y) ~ x + C(site)").predict(new_rows)
    pd.testing.assert_frame_equal(absorbed, dummies)
    assert absorbed.prediction.isna().tolist() == [False, True, False]
