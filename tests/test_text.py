import pytest

from limesweep.text import formatted


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (2791.4, ".3g", "2791"),
        (-999.7, ".3g", "-1000"),
        (123.4, "#.3g", "123"),
        (0.5, "#.3g", "0.500"),
        (8.123e-5, ".3g", "8.12e-05"),
        (1e300, ".3g", "1e+300"),
        (float("inf"), ".3g", "inf"),
    ],
)
def test_amounts_are_written_out_and_extremes_are_not(value, form, text):
    assert formatted(value, form) == text
