"""Matching and rewriting the path of a request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, unquote

from minikube.client.http1 import PATH_CHARACTERS
from minikube.network.patterns import Pattern


@dataclass(frozen=True)
class PathMatch:
    path: str
    exact: bool = False
    pattern: Pattern | None = None

    def groups(self, path: str) -> Sequence[str] | None:
        """What a rewrite may use, or None for no match. A prefix is made of whole segments. Raises TimeoutError."""
        if self.pattern:
            return self.pattern.search_or_time_out(path)
        if self.exact:
            return (path,) if path == self.path else None
        return (path,) if (path + "/").startswith(self._prefix) else None

    @cached_property
    def _prefix(self) -> str:
        return self.path.rstrip("/") + "/"


def rewrite(target: str, groups: Sequence[str]) -> str:
    """Quoted, so that neither an annotation nor a client can break out of the request line."""

    def group(reference: re.Match[str]) -> str:
        number = int(reference[1] or reference[2])
        return quote(groups[number], PATH_CHARACTERS, errors="surrogateescape") if number < len(groups) else ""

    path = re.sub(r"\$(?:(\d)|%7B(\d)%7D)", group, quote(target, f"{PATH_CHARACTERS}%?"))
    return path if path.startswith("/") else f"/{path}"


def after_prefix(sent: str, prefix: str) -> str:
    """The rest of a path that matched. It keeps its escapes, unless it could climb out of a new prefix."""
    prefix = prefix.rstrip("/")
    head = "/".join(sent.split("/")[: prefix.count("/") + 1])
    if unquote(head, errors="surrogateescape") == prefix and ".." not in unquote(sent).split("/"):
        return quote(sent[len(head) :], f"{PATH_CHARACTERS}%[]", errors="surrogateescape")
    return quote(normalised(sent)[len(prefix) :], PATH_CHARACTERS, errors="surrogateescape")


def normalised(path: str) -> str:
    """As most backends understand it, so that /public/../private is routed as /private."""
    if "%" not in path and "/." not in path and "//" not in path:
        return path
    return _resolved(unquote(path, errors="surrogateescape"))


def other_readings(path: str) -> set[str]:
    """What other backends take it for. Some keep `..`, drop `;parameters`, split at a backslash or stop at a NUL."""
    if not re.search(r"[%;\\]|/[./]", path):
        return set()
    decoded = unquote(path, errors="surrogateescape")
    lenient = re.sub(r"(?s);[^/]*|\0.*", "", decoded.replace("\\", "/"))
    return {decoded, _resolved(lenient), unquote(_resolved(path), errors="surrogateescape")}


def _resolved(path: str) -> str:
    kept: list[str] = []
    segments = path.split("/")
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "/" + "/".join(kept) + ("/" if kept and segments[-1] in ("", ".", "..") else "")
