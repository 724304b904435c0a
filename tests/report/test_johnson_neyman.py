"""Johnson–Neyman sentences and simple slopes report the sign of the simulated slope."""

import re

import numpy as np
import pandas as pd
import pytest

from reportgen.document.report import Bullets, Paragraph
from reportgen.document.text import to_plain_text
from tests.support import build_test_report

ROW_COUNT = 400
SIGN_WORDS = {1: "positive", -1: "negative"}
REGION_PATTERN = r"(positive|negative) where m (?:is|was) (below|above) ([\d.]+) \(\d+% of \w+\)"

# The block type, opening and adverb of the sentence, and whether x is binary.
SENTENCES = {
    "first-page-slope": (Bullets, "The slope is ", "significantly", False),
    "first-page-difference": (Bullets, "The difference is ", "significantly", True),
    "apa": (Paragraph, "By the Johnson–Neyman method, the slope was ", "significantly", False),
}


def build_overview(sign, zero_at, is_binary=False):
    """Report on data in which the slope of x is `sign` * (m - `zero_at`), with m in [0, 10].

    m has no effect on average, so x is the stronger variable and gets the first page's sentence.
    """
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], ROW_COUNT) if is_binary else rng.normal(size=ROW_COUNT)
    m = rng.uniform(0, 10, ROW_COUNT)
    y = sign * (m - zero_at) * x + rng.normal(size=ROW_COUNT)
    frame = pd.DataFrame({"x": x, "m": m, "y": y})
    return build_test_report(frame, "y ~ x*m", sections=["overview"], style="apa")


def extract_sentence(report, block_type, opening):
    """Return the rest of the only sentence in a `block_type` block that starts with `opening`."""
    texts = []
    for block in report.iter_blocks():
        if isinstance(block, block_type):
            texts += block.items if block_type is Bullets else [block.text]
    text = " ".join(map(to_plain_text, texts))
    (sentence,) = re.findall(rf"{opening}(.*?)\.(?: |$)", text)
    return sentence


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("case", SENTENCES)
def test_regions_have_simulated_sign_on_each_side_of_crossover(case, sign):
    block_type, opening, _, is_binary = SENTENCES[case]
    report = build_overview(sign, zero_at=3, is_binary=is_binary)
    lower, upper = re.findall(REGION_PATTERN, extract_sentence(report, block_type, opening))
    assert lower[:2] == (SIGN_WORDS[-sign], "below")
    assert upper[:2] == (SIGN_WORDS[sign], "above")
    assert 2.5 < float(lower[2]) < float(upper[2]) < 3.5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("case", SENTENCES)
def test_region_covering_observed_range_has_simulated_sign(case, sign):
    block_type, opening, adverb, is_binary = SENTENCES[case]
    report = build_overview(sign, zero_at=-2, is_binary=is_binary)
    expected = f"{adverb} {SIGN_WORDS[sign]} at every observed value of m"
    assert extract_sentence(report, block_type, opening) == expected


@pytest.mark.parametrize("sign", [1, -1])
def test_apa_simple_slopes_have_simulated_sign(sign):
    sentence = extract_sentence(build_overview(sign, zero_at=3), Paragraph, "The slope of x was ")
    # The slopes are at m = mean - SD, mean and mean + SD: about 2.1, 5 and 7.9.
    expected = [SIGN_WORDS[-sign], SIGN_WORDS[sign], SIGN_WORDS[sign]]
    assert re.findall(r"(\w+) where m was", sentence) == expected
