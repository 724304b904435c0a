"""Divide a test's cases between the quick suite and the full one."""

import pytest
from hypothesis import settings

DEFAULT_EXAMPLE_COUNT = 60
_MIN_EXAMPLE_COUNT = 4


def mark_slow(*values):
    """Return one case of `parametrize`, with the arguments `values`, marked as slow."""
    return pytest.param(*values, marks=pytest.mark.slow)


def mark_slow_except(cases, *quick_cases):
    """Return the one-argument `cases`, with all but `quick_cases` marked as slow."""
    cases = list(cases)
    assert all(case in cases for case in quick_cases)
    return [case if case in quick_cases else mark_slow(case) for case in cases]


def limit_examples(max_count):
    """Return Hypothesis settings for `max_count` examples, reduced under the quick profile."""
    count = max_count * settings.default.max_examples // DEFAULT_EXAMPLE_COUNT
    return settings(max_examples=max(count, min(max_count, _MIN_EXAMPLE_COUNT)))
