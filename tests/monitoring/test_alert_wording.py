"""Drift alerts state the shift in the response's units."""

import numpy as np
import pandas as pd
import pytest

import reportgen

# Each x has the errors -1 and 1, so the fit is exactly 50 + x, and its mean is 60.
X = np.repeat(np.linspace(5, 15, 100), 2)
Y = 50 + X + np.tile([-1, 1], 100)
QUARTERS = np.arange(200) // 2 % 4


@pytest.mark.parametrize(
    ("formula", "old", "new", "expected"),
    [
        ("y ~ x", Y, 0.73 * Y, "y averages 27% below expected (43.8 against 60.0 kg)"),
        ("y ~ x", Y - 62, Y - 57, "y averages 5.00 kg above expected (3.00 against −2.00 kg)"),
        ("log(y) ~ x", Y, 0.73 * Y, "y is typically 27% below expected (43.7 against 59.9 kg)"),
        ("log10(y) ~ x", Y, 3 * Y, "the last model is off by a factor of 3.00"),
        (
            "y ~ 1\nfamily: logistic",
            1 * (QUARTERS < 1),
            1 * (QUARTERS < 3),
            "the share of events is 50 percentage points above expected (75.0% against 25.0%)",
        ),
        ("y ~ 1\nfamily: poisson", 9 + QUARTERS, 18 + 2 * QUARTERS, "100% above expected (21.0"),
    ],
)
def test_alert_is_in_response_units(tmp_path, formula, old, new, expected):
    config = tmp_path / "c.yaml"
    config.write_text(
        f"data: d.csv\noutput: r.json\nfail_on: drift\nvariables: {{y: {{unit: kg}}}}\n"
        f"formula: {formula}"
    )
    first, second = (pd.DataFrame({"x": X, "y": y}) for y in (old, new))
    for frame in (first, pd.concat([first, second])):
        frame.to_csv(tmp_path / "d.csv", index=False)
        (outcome,) = reportgen.run(config).outcomes
    assert expected in outcome.due[0].message
