"""What a diagnosis consists of, and how it reads."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple, Self

from minikube.api.meta import key_of
from minikube.api.resource import Key, Object

NAMES_SHOWN = 5


class Step(NamedTuple):
    """One object on the way from the symptom to the cause."""

    kind: str
    key: Key
    state: str  # Follows the name, as in "has 0 of 3 pods ready".
    like: int = 0  # How many more are unwell in the same way.

    @property
    def name(self) -> str:
        return f"{self.kind.lower()}/{self.key.name}"


class Log(NamedTuple):
    pod: Key
    container: str
    previous: bool


@dataclass(frozen=True)
class Finding:
    cause: str  # Free of what differs between like pods, such as addresses and counts: those are evidence.
    cure: str
    evidence: tuple[str, ...] = ()
    chain: tuple[Step, ...] = ()
    affects: tuple[str, ...] = ()  # Other objects that suffer from this very cause.
    benign: bool = False  # It is meant, or will pass by itself, so it is told only to one who asks about the object.
    log: Log | None = None  # Read into the evidence last of all, once for each finding that is left.
    origin: str = ""  # Tells apart pods whose causes merely read the same.

    def via(self, obj: Object, state: str) -> Self:
        """The same finding, as the reason why `obj` is in that state."""
        return replace(self, chain=(Step(obj["kind"], key_of(obj), state), *self.chain))

    @property
    def root(self) -> tuple[str, ...]:
        """Equal for findings that one cure would end."""
        return self.chain[-1].kind, self.chain[-1].key.namespace, self.cause, self.origin


def report(findings: Iterable[Finding], style: Callable[[str, str], str] = lambda _role, text: text) -> str:
    """`style` may dress each part, given its role: object, cause, evidence or cure."""
    return "\n\n".join("\n".join(_lines(finding, style)) for finding in findings)


def _lines(finding: Finding, style: Callable[[str, str], str]) -> Iterator[str]:
    namespace = ""
    for depth, step in enumerate(finding.chain):
        place = f" in {step.key.namespace}" if step.key.namespace not in ("", namespace) else ""
        namespace = step.key.namespace
        like = f" (and {step.like} like it)" if step.like else ""
        branch = "  " * (depth - 1) + "└ " if depth else ""
        yield f"{branch}{style('object', step.name)}{place}{like} {_printable(step.state)}"
    yield f"  {style('cause', 'Cause:')} {_printable(finding.cause)}"
    for line in finding.evidence:
        yield f"       {style('evidence', '│ ' + _printable(line))}"
    if finding.affects:
        yield f"  Also:  {listed(finding.affects)}"
    yield f"  {style('cure', 'Cure:')}  {_printable(finding.cure)}"


def _printable(text: str) -> str:
    """Logs and messages are anybody's text, and must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def listed(names: Iterable[object]) -> str:
    words = [str(name) for name in names]
    more = f" and {len(words) - NAMES_SHOWN} more" if len(words) > NAMES_SHOWN else ""
    return ", ".join(words[:NAMES_SHOWN]) + more or "none"


def perhaps(name: str, objects: Collection[Object]) -> str:
    """The end of a cure, if a name that matches nothing looks like a slip for one that exists."""
    close = get_close_matches(name, [each["metadata"]["name"] for each in objects], n=1, cutoff=0.8)
    return f'; did you mean "{close[0]}"?' if close else ""


def command(words: str, obj: Object) -> str:
    """An mkube command that runs in the object's namespace."""
    namespace = key_of(obj).namespace
    return f"`mkube {words}`" if namespace in ("", "default") else f"`mkube {words} -n {namespace}`"
