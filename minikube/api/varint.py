"""Protobuf's variable-length integers, and the length-delimited fields that are built from them."""


def encode(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + encode(number >> 7)


def decode(data: bytes, at: int) -> tuple[int, int]:
    """The number that begins at this offset, and the offset after it."""
    number = 0
    for index, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise ValueError("unexpected EOF" if at + 10 > len(data) else "integer overflow")


def delimited(field_number: int, *parts: bytes | str) -> bytes:
    """A field that holds a string, or a message made of these parts."""
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return encode(field_number << 3 | 2) + encode(len(content)) + content
