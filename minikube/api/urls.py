"""URLs, parsed as Go does."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote_to_bytes

from minikube.api.validation.field import show

URL_PARTS = re.compile(r"(?:([A-Za-z][-+.A-Za-z0-9]*):)?(?://([^/?]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)
BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2}).{0,2}")
BAD_IN_HOST = re.compile(r"[ #/?@\\^`{|}]")
USER = re.compile(r"[-\w.:~!$&'()*+,;=%@]*", re.ASCII)
ESCAPED_PATH = re.compile(r"[-\w.~!$&'()*+,;=:@\[\]%/]*", re.ASCII)


class Url(NamedTuple):
    text: str
    scheme: str
    host: str
    path: str
    query: str

    def hostname(self) -> str:
        return re.sub(r":[0-9]*\Z", "", self.host).removeprefix("[").removesuffix("]")

    def port(self) -> str:
        return match[1] if (match := re.search(r":([0-9]*)\Z", self.host)) else ""

    def escaped_path(self) -> str:
        return self.path if ESCAPED_PATH.fullmatch(self.path) else quote(unquote_to_bytes(self.path), "/$&+,:;=@")

    def values(self) -> dict[str, list[str]]:
        pairs = [pair for pair in self.query.split("&") if ";" not in pair and not BAD_ESCAPE.search(pair)]
        return parse_qs("&".join(pairs), keep_blank_values=True)


def request_uri(text: str) -> Url:
    """An absolute URL or an absolute path. Raises ValueError."""
    match = URL_PARTS.fullmatch(text)
    assert match
    scheme, authority, path, query, fragment = match.groups("")
    host = authority.rpartition("@")[2]
    port = host.rpartition("]")[2] if host.startswith("[") else host[host.rfind(":") :] if ":" in host else ""
    is_opaque = bool(scheme) and not text.startswith("/", len(scheme) + 1)
    if re.search(r"[\x00-\x1f\x7f]", text):
        problem = "net/url: invalid control character in URL"
    elif not text:
        problem = "empty url"
    elif text.startswith(":"):
        problem = "missing protocol scheme"
    elif not scheme and not text.startswith("/") and text != "*":
        problem = "invalid URI for request"
    elif host.startswith("[") and "]" not in host:
        problem = "missing ']' in host"
    elif not re.fullmatch(r"(:[0-9]*)?", port):
        problem = f"invalid port {show(port)} after host"
    elif bad := re.search("%[0-7].", host.replace("%25", "")):
        problem = f"invalid URL escape {show(bad[0])}"
    elif not USER.fullmatch(authority.rpartition("@")[0]):
        problem = "net/url: invalid userinfo"
    elif bad := BAD_IN_HOST.search(host):
        problem = f"invalid character {show(bad[0])} in host name"
    elif not is_opaque and (bad := BAD_ESCAPE.search(f"{authority}{path}") or BAD_ESCAPE.search(fragment)):
        problem = f"invalid URL escape {show(bad[0])}"
    else:
        return Url(text, scheme.lower(), host, "" if is_opaque else path, query)
    raise ValueError(f"parse {show(text)}: {problem}")
