"""The plot of a repeated-measures model agrees with its table."""

import pandas as pd
import pytest

from reportgen.document.plots import Figure
from tests.support import CONFIGS, build_test_report


@pytest.mark.parametrize(("reference", "other"), [("placebo", "drug"), ("drug", "placebo")])
def test_plotted_difference_is_against_the_reference_arm(reference, other):
    report = build_test_report(
        pd.read_csv(CONFIGS / "visits.csv"),
        "depression ~ arm * visit",
        repeated={"subject": "id", "time": "visit"},
        variables={"arm": {"reference": reference}},
        sections=["overview"],
    )
    figure = next(block for block in report.iter_blocks() if isinstance(block, Figure))
    panel = figure.panels[1]
    assert panel.y.label == f"{other} − {reference}"
    # The simulated drug lowers the score.
    assert (panel.layers[-1].estimate[-1] < 0) == (other == "drug")
