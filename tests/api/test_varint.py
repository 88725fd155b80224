from hypothesis import given
from hypothesis import strategies as st

from minikube.api import varint


def test_the_examples_of_the_encoding_guide():
    assert varint.encode(150) == bytes.fromhex("9601")
    assert varint.delimited(2, "testing") == bytes.fromhex("120774657374696e67")


@given(st.integers(0, 2**64 - 1))
def test_a_number_is_read_back_from_among_other_bytes(number):
    encoded = varint.encode(number)

    assert varint.decode(b"\xff" + encoded + b"\xff", 1) == (number, 1 + len(encoded))
