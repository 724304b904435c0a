import pytest

from reportgen.nouns import Noun
from tests.support import capture_error_message, load_sample_frame


@pytest.mark.parametrize(
    ("plural", "expected"),
    [
        ("patients", "a patient"),
        ("older people", "an older person"),
        ("women", "a woman"),
        ("country-years", "a country-year"),
        ("counties", "a county"),
        ("batches", "a batch"),
        ("houses", "a house"),
        ("classes", "a class"),
        ("leaves", "a leaf"),
        ("units", "a unit"),
        ("hours", "an hour"),
    ],
)
def test_singular_follows_english_rules(plural, expected):
    assert Noun.from_plural(plural).indefinite == expected


def test_singular_observation_name_is_rejected():
    message = capture_error_message(load_sample_frame(), "y ~ x", observation_name="patient")
    assert "Write the plural" in message
