from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minikube.api import quantity

PIECES = [*"0159.+-eEimunkKMGTP ٣", "1024", "999", "9" * 70]


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        *(("0.5", "500m"), ("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("1000", "1k"), ("0.1Ki", "102400m")),
        *(
            ("12e6", "12e6"),
            ("1e4", "10e3"),
            ("0.0000000001", "1n"),
            ("-0.5", "-500m"),
            ("0Gi", "0"),
            (2, "2"),
            ("1.125", "1.125"),
        ),
    ],
)
def test_quantities_are_stored_as_kubernetes_spells_them(written, stored):
    assert quantity.canonical(written) == stored


def test_whole_units_and_thousandths_round_up():
    assert (quantity.value("1100m"), quantity.milli("1u"), quantity.value("1Ki")) == (2, 1, 1024)


@pytest.mark.parametrize("text", ["", "1GB", "1K", "1 Gi", "1.2.3", "lots", "1e", "1mi"])
def test_what_is_not_a_quantity_is_refused(text):
    with pytest.raises(ValueError, match="quantit"):
        quantity.parse(text)


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_any_text_is_refused_or_keeps_its_value_when_stored(text):
    with suppress(ValueError):
        quantity.parse(text)
        stored = quantity.canonical(text)
        try:
            assert quantity.parse(stored) == quantity.parse(text)
        except ValueError:
            pytest.fail(f"{text} is stored as {stored}, which cannot be read")
