"""The patterns and formats that a CustomResourceDefinition may ask of a string.

Patterns are in Go's dialect, which JSON Schema validators refuse and which Python's `re` could take for ever
to match. Rust's engine, which pydantic carries, is linear like Go's and needs only a few characters escaped.
"""

import ipaddress
import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from minikube.api.schema import formats

Test = Callable[[str], bool]

ESCAPE = r"\\[pPx]\{[^}]{0,40}\}|\\[pP][A-Z]|\\x[0-9a-fA-F]{2}|\\."
POSIX_CLASS = r"\[:\^?[a-z]{1,8}:\]"
TOKEN = re.compile(rf"\\Q.*?(?:\\E|$)|{ESCAPE}|\[\^?\]?(?:{POSIX_CLASS}|\\.|[^\]\\])*+\]?|\{{\d+(?:,\d*)?\}}|.", re.S)
CLASS_MEMBER = re.compile(rf"{POSIX_CLASS}|{ESCAPE}|.", re.S)
COUNTED = re.compile(r"\\[pP].*\{\d", re.S)  # A Unicode class, perhaps repeated.
ASCII_CLASSES = {"d": "digit", "w": "word", "s": "space", "D": "^digit", "W": "^word", "S": "^space"}


@lru_cache(maxsize=512)
def matcher(pattern: str) -> Test:
    """Raises ValueError if `pattern` is not a regular expression."""
    try:
        if not COUNTED.search(pattern):
            return _compiled(pattern)
        _compiled(pattern, "")
    except SchemaError as error:
        problem = str(error).splitlines()[-1].partition(": ")[2]
        raise ValueError(f"error parsing regexp: {problem}: `{pattern}`") from None

    def test(text: str) -> bool:
        beyond_ascii = "" if text.isascii() else "".join(sorted(each for each in set(text) if not each.isascii()))
        try:
            return _compiled(pattern, beyond_ascii)(text)
        except SchemaError:  # Thousands of different letters.
            return False

    return test


@lru_cache(maxsize=512)
def _compiled(pattern: str, alphabet: str | None = None) -> Test:
    """With an `alphabet`, for texts that hold only those characters and ASCII.

    The engine unrolls `\\p{L}{1,253}` into more copies of that large class than its size limit allows. Narrowed to the
    characters of one text, a class is small, and gives the same answer.
    """

    def narrowed(match: re.Match[str]) -> str:
        translated = _translate(match)
        if alphabet is None or not translated.startswith(("[", "\\p", "\\P")):
            return translated
        return f"[{translated}&&[[:ascii:]{''.join(map(_literal, alphabet))}]]"

    return SchemaValidator(core_schema.str_schema(pattern=TOKEN.sub(narrowed, pattern))).isinstance_python


def _translate(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith("\\Q"):
        return "".join(map(_literal, token[2:].removesuffix("\\E")))
    if token.startswith("[") and token.endswith("]"):
        opening = "[^" if token.startswith("[^") else "["
        return opening + _class_body(CLASS_MEMBER.findall(token[len(opening) : -1])) + "]"
    if token[0] == "\\" and token[1:] in ASCII_CLASSES:
        return f"[{_member(token)}]"
    return _member(token) if token in ("{", "}") or (token[0] == "\\" and token[1:]) else token


def _class_body(members: list[str]) -> str:
    translated, at = [_member(member) for member in members], 0
    while at + 2 < len(members):
        is_range = members[at + 1] == "-" and not translated[at].startswith(("[:", "\\p", "\\P"))
        if is_range:
            translated[at + 1] = "-"
        at += 3 if is_range else 1
    return "".join(translated)


def _member(token: str) -> str:
    if token[0] == "\\" and token[1:] in ASCII_CLASSES:
        return f"[:{ASCII_CLASSES[token[1]]}:]"
    is_literal = len(token) == 1 or (token[0] == "\\" and not token[1].isalnum())
    return _literal(token[-1]) if is_literal else token


def _literal(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


def _parses(parse: Callable[[str], object]) -> Test:
    def test(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return test


def _matching(pattern: str) -> Test:
    return lambda text: matcher(f"^(?:{pattern})$")(text)


def _uuid(version: str, variant: str = "[0-9a-f]") -> Test:
    return _matching(
        rf"(?i)[0-9a-f]{{8}}-?[0-9a-f]{{4}}-?{version}[0-9a-f]{{3}}-?{variant}[0-9a-f]{{3}}-?[0-9a-f]{{12}}"
    )


def _is_isbn10(text: str) -> bool:
    code = re.sub(r"[\s-]", "", text)
    digits = (10 if digit == "X" else int(digit) for digit in code)
    return bool(re.fullmatch("[0-9]{9}[0-9X]", code)) and sum(n * digit for n, digit in enumerate(digits, 1)) % 11 == 0


def _is_isbn13(text: str) -> bool:
    code = re.sub(r"[\s-]", "", text)
    return bool(re.fullmatch("[0-9]{13}", code)) and sum(map(int, code[::2] + code[1::2] * 3)) % 10 == 0


def _is_credit_card(text: str) -> bool:
    """A known issuer's prefix and length, and the Luhn checksum."""
    code = re.sub("[^0-9]", "", text)
    issuers = r"4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|"
    issuers += r"3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11}"
    doubled = "".join(str(2 * int(digit)) for digit in code[-2::-2])
    return bool(re.fullmatch(issuers, code)) and sum(map(int, code[::-2] + doubled)) % 10 == 0


COLOUR_PART = r"\s*([1-9]?[0-9]|1[0-9][0-9]|2[0-4][0-9]|25[0-5])\s*"
# Named without dashes, which Kubernetes ignores in a format's name. It does not check a format that it does not know.
FORMATS: dict[str, Test] = {
    "bsonobjectid": _matching("[0-9a-fA-F]{24}"),
    "byte": _parses(formats.base64),
    "cidr": _parses(lambda text: ipaddress.ip_interface(text if "/" in text else "")),
    "creditcard": _is_credit_card,
    "date": _parses(lambda text: date.fromisoformat(text if len(text) == 10 else "")),
    "datetime": _parses(lambda text: formats.time(text.upper())),
    "duration": _matching(r"[-+]?0|[-+]?(\s*[0-9.]+\s*[A-Za-zµ]+)+"),
    "email": _matching(r"[^@]+@[^@\s]+"),
    "hexcolor": _matching("#?([0-9a-fA-F]{3}){1,2}"),
    "hostname": _matching(r"[\pL0-9]([-\pL0-9]*[\pL0-9])?(\.[\pL0-9]([-\pL0-9]*[\pL0-9])?)*"),
    "ipv4": _parses(ipaddress.IPv4Address),
    "ipv6": _parses(ipaddress.IPv6Address),
    "isbn": lambda text: _is_isbn10(text) or _is_isbn13(text),
    "isbn10": _is_isbn10,
    "isbn13": _is_isbn13,
    "mac": _matching(r"(?i)[0-9a-f]{2}([-:][0-9a-f]{2}){5,19}|[0-9a-f]{4}(\.[0-9a-f]{4}){2,9}"),
    "rgbcolor": _matching(rf"rgb\({COLOUR_PART},{COLOUR_PART},{COLOUR_PART}\)"),
    "ssn": _matching("[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}"),
    "uri": _matching(r"([A-Za-z][-+.A-Za-z0-9]*:|/).*"),
    "uuid": _uuid("[0-9a-f]"),
    "uuid3": _uuid("3"),
    "uuid4": _uuid("4", "[89ab]"),
    "uuid5": _uuid("5", "[89ab]"),
}
