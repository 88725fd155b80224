"""A finding, and its text form."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple, Self

from minikube.api.meta import key_of
from minikube.api.resource import Key, Object, Resource
from minikube.api.wording import first_few
from minikube.diagnose.terminal import plain

NAMES_SHOWN = 5
SUMMARY_LINES = 10


class Symptom(NamedTuple):
    """One object on the way from the symptom to the cause."""

    api_version: str
    kind: str
    key: Key
    state: str  # Follows the name, as in "has 0 of 3 pods ready".
    similar: int = 0  # How many more are unhealthy in the same way.

    @property
    def subject(self) -> tuple[str, str, Key]:
        return self.api_version, self.kind, self.key

    @property
    def name(self) -> str:
        return f"{self.kind.lower()}/{self.key.name}"


class LogSource(NamedTuple):
    pod: Key
    container: str
    previous: bool


@dataclass(frozen=True)
class Finding:
    cause: str  # Must be equal for similar pods, so addresses and counts go in the evidence.
    fix: str
    evidence: tuple[str, ...] = ()
    chain: tuple[Symptom, ...] = ()
    affects: tuple[str, ...] = ()  # Other objects with the same cause.
    benign: bool = False  # Intended, temporary or past, so it is shown in full only when the object is asked about.
    idle: bool = False  # Benign only while nothing depends on it, as a workload scaled to zero is.
    unchecked: bool = False  # No fault was seen, but something could not be looked at. It has no chain.
    log: LogSource | None = None  # Added to the evidence after findings have been merged.
    origin: str = ""  # Tells apart pods whose causes merely read the same.
    # If one of these is unhealthy, its cause is the deeper one.
    suspects: tuple[tuple[Resource[Any], Object], ...] = field(default=(), compare=False, repr=False)

    def via(self, obj: Object, state: str) -> Self:
        """The same finding, as the reason why `obj` is in that state."""
        return replace(self, chain=(Symptom(obj["apiVersion"], obj["kind"], key_of(obj), state), *self.chain))

    @property
    def root(self) -> tuple[str, ...]:
        """Equal for findings that one fix would end."""
        return self.chain[-1].key.namespace if self.chain else "", self.cause, self.origin


def report(findings: Iterable[Finding], style: Callable[[str, str], str] = lambda _role, text: text) -> str:
    """`style` may colour each part, given its role: object, cause, evidence or fix."""
    return "\n\n".join("\n".join(_lines(finding, style)) for finding in findings)


def summary(findings: Collection[Finding]) -> str:
    """A line for each."""
    lines = []
    for finding in islice(findings, SUMMARY_LINES):
        first = finding.chain[0]
        place = f" in {first.key.namespace}" if first.key.namespace else ""
        also = f" (also {listed(finding.affects)})" if finding.affects else ""
        deepest = f", {finding.chain[-1].name}" if len(finding.chain) > 1 else ""
        lines.append(f"  {first.name}{place}{deepest}: {_printable(finding.cause)}{also}")
    more = [f"  and {len(findings) - len(lines)} more"] if len(findings) > len(lines) else []
    return "\n".join((*lines, *more))


def _lines(finding: Finding, style: Callable[[str, str], str]) -> Iterator[str]:
    namespace = ""
    for depth, symptom in enumerate(finding.chain):
        place = f" in {symptom.key.namespace}" if symptom.key.namespace not in ("", namespace) else ""
        namespace = symptom.key.namespace
        like = f" (and {symptom.similar} like it)" if symptom.similar else ""
        branch = "  " * (depth - 1) + "└ " if depth else ""
        yield f"{branch}{style('object', symptom.name)}{place}{like} {_printable(symptom.state)}"
    if finding.unchecked:
        yield style("object", f"{finding.cause.capitalize()}:")
    else:
        yield f"  {style('cause', 'Cause:')} {_printable(finding.cause)}"
    for line in finding.evidence:
        yield f"       {style('evidence', '│ ' + _printable(line))}"
    if finding.affects:
        yield f"  Also:  {listed(finding.affects)}"
    yield f"  {style('fix', 'Fix:')}   {_printable(finding.fix)}"


def _printable(text: str) -> str:
    """Logs and messages are untrusted, and must not send control codes to the terminal."""
    return "".join(character if character.isprintable() else " " for character in plain(text))


def listed(names: Iterable[object]) -> str:
    return first_few([str(name) for name in names], NAMES_SHOWN) or "none"


def did_you_mean(name: str, objects: Collection[Object]) -> str:
    """The end of a fix, if a name that matches nothing looks like a typo for one that exists."""
    close = get_close_matches(name, [each["metadata"]["name"] for each in objects], n=1, cutoff=0.8)
    return f'; did you mean "{close[0]}"?' if close else ""


def command(words: str, obj: Object) -> str:
    """An mkube command that runs in the object's namespace."""
    namespace = key_of(obj).namespace
    return f"`mkube {words}`" if namespace in ("", "default") else f"`mkube {words} -n {namespace}`"
