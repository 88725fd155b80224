"""Quantities and semantic versions, which share their comparisons."""

import operator
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from minikube.api import quantity
from minikube.api.cel.library.parsing import constructors
from minikube.api.cel.types import BOOL, DOUBLE, INT, Function, Type, method
from minikube.api.validation.field import show

QUANTITY, SEMVER = Type("kubernetes.Quantity", fields={}), Type("kubernetes.Semver", fields={})


@dataclass(frozen=True)
class Quantity:
    amount: Fraction
    is_whole: bool = True  # As it was written: to Kubernetes, "1000m" and "1.0" are not integers.

    def __lt__(self, other: "Quantity") -> bool:
        return self.amount < other.amount

    def is_integer(self) -> bool:
        return self.is_whole and abs(self.amount) < 2**63

    def as_integer(self) -> int:
        if not self.is_integer():
            raise ValueError("cannot convert value to integer")
        return int(self.amount)

    def as_float(self) -> float:
        return float(self.amount) if abs(self.amount) < 10**308 else float("inf") * compare(self.amount, 0)

    def plus(self, other: "Quantity | int", sign: int = 1) -> "Quantity":
        other = other if isinstance(other, Quantity) else Quantity(Fraction(other))
        return Quantity(self.amount + sign * other.amount, self.is_whole and other.is_whole)


def parse_quantity(text: str) -> Quantity:
    match = quantity.PATTERN.fullmatch(text)
    if not text or not match:
        quantity.parse(text if text == text.strip() else "")  # For its error.
    assert match
    digits, decimals, suffix = len(match[2].lstrip("0")), len(match[3] or ""), match[4]
    amount = quantity.parse(text) if match[2] or decimals else Fraction(0)
    # Kubernetes keeps a number as an integer only if its digits are sure to fit in 64 bits.
    if suffix in quantity.BINARY:
        return Quantity(amount, not decimals and digits + quantity.BINARY[suffix] * 3 // 10 <= 14)
    power = quantity.DECIMAL[suffix] if suffix in quantity.DECIMAL else int(suffix[1:])
    return Quantity(amount, decimals <= power and digits + decimals <= 18)


@dataclass(frozen=True, order=True)
class Version:
    """Its fields are in the order of precedence."""

    major: int
    minor: int
    patch: int
    is_release: bool
    prerelease: tuple[tuple[bool, int | str], ...]  # Numbers come before words.


def parse_version(text: str, normalize: bool = False) -> Version:
    if normalize:
        text = _normalized(text)
    if not text:
        raise ValueError("Version string empty")
    if len(parts := text.split(".", 2)) != 3:
        raise ValueError("No Major.Minor.Patch elements found")
    rest, plus, build = parts[2].partition("+")
    patch, dash, prerelease = rest.partition("-")
    major, minor, last = map(_number, (parts[0], parts[1], patch), ("major", "minor", "patch"))
    identifiers = tuple(map(_identifier, prerelease.split("."))) if dash else ()
    for word in build.split(".") if plus else ():
        if not word:
            raise ValueError("Build meta data is empty")
        if re.search("[^-0-9A-Za-z]", word):
            raise ValueError(f"Invalid character(s) found in build meta data {show(word)}")
    return Version(major, minor, last, not identifiers, identifiers)


def _normalized(text: str) -> str:
    parts = [re.sub("^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
    if len(parts) < 3 and re.search("[-+]", parts[-1]):
        raise ValueError("short version cannot contain PreRelease/Build meta data")
    return ".".join([*parts, "0", "0"][:3])


def _number(text: str, name: str) -> int:
    if re.search("[^0-9]", text):
        raise ValueError(f"Invalid character(s) found in {name} number {show(text)}")
    if len(text) > 1 and text[0] == "0":
        raise ValueError(f"{name.title()} number must not contain leading zeroes {show(text)}")
    if not text or len(text) > 20 or int(text) >= 2**64:
        raise ValueError(
            f"strconv.ParseUint: parsing {show(text)}: {'value out of range' if text else 'invalid syntax'}"
        )
    return int(text)


def _identifier(text: str) -> tuple[bool, int | str]:
    if not text:
        raise ValueError("Prerelease is empty")
    if re.search("[^-0-9A-Za-z]", text):
        raise ValueError(f"Invalid character(s) found in prerelease {show(text)}")
    if text.isdigit() and len(text) > 1 and text[0] == "0":
        raise ValueError(f"Numeric PreRelease version must not contain leading zeroes {show(text)}")
    return (False, _number(text, "prerelease")) if text.isdigit() else (True, text)


def compare(one: Any, other: Any) -> int:
    return int(one > other) - int(one < other)


FUNCTIONS = [
    *constructors("quantity", "isQuantity", QUANTITY, parse_quantity),
    Function("_==_", (QUANTITY, QUANTITY), BOOL, lambda one, other: one.amount == other.amount),
    Function("_!=_", (QUANTITY, QUANTITY), BOOL, lambda one, other: one.amount != other.amount),
    Function("sign", (QUANTITY,), INT, lambda value: compare(value.amount, 0)),
    method("isInteger", (QUANTITY,), BOOL, Quantity.is_integer),
    method("asInteger", (QUANTITY,), INT, Quantity.as_integer),
    method("asApproximateFloat", (QUANTITY,), DOUBLE, Quantity.as_float),
    *(method("add", (QUANTITY, other), QUANTITY, Quantity.plus) for other in (QUANTITY, INT)),
    *(method("sub", (QUANTITY, other), QUANTITY, lambda one, other: one.plus(other, -1)) for other in (QUANTITY, INT)),
    *constructors("semver", "isSemver", SEMVER, parse_version),
    *constructors("semver", "isSemver", SEMVER, parse_version, BOOL),
    *(method(name, (SEMVER,), INT, operator.attrgetter(name)) for name in ("major", "minor", "patch")),
    *(method("isLessThan", (type_, type_), BOOL, operator.lt) for type_ in (QUANTITY, SEMVER)),
    *(method("isGreaterThan", (type_, type_), BOOL, operator.gt) for type_ in (QUANTITY, SEMVER)),
    *(method("compareTo", (type_, type_), INT, compare) for type_ in (QUANTITY, SEMVER)),
]
