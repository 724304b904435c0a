"""We call patsy's contrast picker directly. Its public interface must give the same columns."""

import numpy as np
import patsy
import pytest

from reportgen.formula.coding import Factor, build_coding
from tests.support import build_analysis, load_sample_frame

FRAME = load_sample_frame()
LEVELS = {name: tuple(sorted(set(FRAME[name]))) for name in "gh"}


@pytest.mark.parametrize(
    "terms", ["g*h", "g + g:h", "g:h", "0 + g + h", "0 + g:h", "x + x:g", "x:g", "h + x:g:h"]
)
def test_columns_match_patsy_dmatrix(terms):
    formula = build_analysis(FRAME, f"y ~ {terms}").design.formula
    names_by_key = {
        variable.key: variable.name for term in formula.terms for variable in term.variables
    }
    factors = {key: Factor(LEVELS[name], 0) for key, name in names_by_key.items() if name in LEVELS}
    coding = build_coding(formula, factors, dict.fromkeys(names_by_key))
    values = {
        key: np.searchsorted(LEVELS[name], FRAME[name])
        if key in factors
        else FRAME[name].to_numpy()
        for key, name in names_by_key.items()
    }
    actual = np.empty((len(coding.columns), len(FRAME)))
    coding.fill_columns(actual, values, slice(None))
    expected = np.asarray(patsy.dmatrix(terms, FRAME)).T[int(formula.intercept) :]
    assert sorted(actual.tolist()) == sorted(expected.tolist())


def test_contrasts_follow_written_term_order():
    """patsy's public interface sorts terms by degree, and would give `side` the full coding."""
    frame = FRAME.assign(side=np.resize(["left", "right", "right", "left", "right"], len(FRAME)))
    columns = build_analysis(frame, "y ~ 0 + g:h + side").design.coding.columns
    cells = [f"g[{g}]:h[{h}]" for h in LEVELS["h"] for g in LEVELS["g"]]
    assert [column.name for column in columns] == [*cells, "side[right]"]
