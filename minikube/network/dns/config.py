"""The meaning of a Corefile. Names are kept in lower case and with their final dot."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_address

from minikube.network.dns import corefile
from minikube.network.dns.corefile import CorefileError, Directive
from minikube.network.patterns import Pattern

NAME = re.compile(r"\.|(?:[a-z0-9_-]{1,63}\.)+")
MACHINE_RESOLVERS = "/etc/resolv.conf"
# These change no answer.
NO_EFFECT = {"errors", "health", "ready", "prometheus", "loop", "reload", "log", "debug", "pprof"}
NO_EFFECT_OPTIONS = {
    "forward": {"max_concurrent", "max_fails", "expire", "health_check", "policy", "prefer_udp"},
    "cache": {"prefetch", "disable"},
    "hosts": {"reload"},
}


@dataclass
class Kubernetes:
    zones: list[str]
    ttl: int = 5
    pods: str = "disabled"
    fallthrough: list[str] = field(default_factory=list)


@dataclass
class Hosts:
    zones: list[str]
    ttl: int = 3600
    addresses: dict[str, list[str]] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)  # By the address's reverse name.
    fallthrough: list[str] = field(default_factory=list)


@dataclass
class Forward:
    zone: str
    upstreams: list[tuple[str, int]]  # Empty means the machine's resolvers.
    exceptions: list[str] = field(default_factory=list)
    force_tcp: bool = False


@dataclass
class Rewrite:
    pattern: Pattern
    replacement: str  # {1} stands for the first group.
    last: bool

    def apply(self, name: str) -> str | None:
        if (groups := self.pattern.search(name)) is None:
            return None
        result = self.replacement
        for number, group in enumerate(groups):
            result = result.replace(f"{{{number}}}", group)
        return result.lower().removesuffix(".") + "."


@dataclass
class ServerBlock:
    """One block. Its parts act in this order, wherever they are written."""

    rewrites: list[Rewrite] = field(default_factory=list)
    hosts: Hosts | None = None
    kubernetes: Kubernetes | None = None
    forwards: list[Forward] = field(default_factory=list)
    cache_seconds: int = 0
    rotate: bool = False
    refuses_all: bool = False


@dataclass
class DnsConfig:
    servers: dict[str, ServerBlock] = field(default_factory=dict)  # By zone.
    ignored: list[str] = field(default_factory=list)  # A message for each thing that is not acted on.

    def server_for(self, name: str) -> ServerBlock | None:
        zone = zone_of(name, self.servers)
        return self.servers[zone] if zone else None

    def ignore(self, directive: Directive, what: str = "") -> None:
        self.ignored.append(f"Corefile line {directive.line}: {what or directive.name} is not supported and is ignored")


def zone_of(name: str, zones: Iterable[str]) -> str | None:
    """The longest of the zones that holds the name."""
    return max((zone for zone in zones if zone in (".", name) or name.endswith(f".{zone}")), key=len, default=None)


def read(text: str) -> DnsConfig:
    """Raises CorefileError."""
    config = DnsConfig()
    for block in corefile.parse(text):
        server, zones = ServerBlock(), _server_zones(config, block)
        for directive in block.block:
            try:
                _configure(config, server, zones, directive)
            except ValueError as error:
                raise CorefileError(directive.line, f"{directive.name}: {error}") from None
        config.servers |= dict.fromkeys(zones, server)
    if not config.servers:
        raise CorefileError(1, "there is no server block for port 53, such as `.:53 { ... }`")
    return config


def _server_zones(config: DnsConfig, block: Directive) -> list[str]:
    zones = []
    for word in filter(None, (word.strip(",") for word in block.words)):
        zone, _, port = word.removeprefix("dns://").partition(":")
        if port not in ("", "53") or not block.block or not NAME.fullmatch(_dotted(zone)):
            config.ignore(block, f'"{word}"')
        elif _dotted(zone) in config.servers:
            raise CorefileError(block.line, f"{zone} already has a server block")
        else:
            zones.append(_dotted(zone))
    return zones


def _configure(config: DnsConfig, server: ServerBlock, zones: list[str], directive: Directive) -> None:
    options = [option for option in directive.block if option.name not in NO_EFFECT_OPTIONS.get(directive.name, ())]
    unknown = options
    match directive.words:
        case ["kubernetes", *own]:
            server.kubernetes = Kubernetes(_names(own) or zones)
            unknown = [option for option in options if not _kubernetes_option(server.kubernetes, option.words)]
        case ["hosts", *arguments]:
            if arguments:
                config.ignore(directive, f"the hosts file {arguments[0]} (write its entries in the block)")
            server.hosts = Hosts(_names(arguments[1:]) or zones)
            unknown = [option for option in options if not _hosts_option(server.hosts, option.words)]
            if any(option.name == "no_reverse" for option in options):
                server.hosts.names.clear()
        case ["forward", zone, *targets] if targets:
            forward = Forward(_names([zone])[0], [] if targets == [MACHINE_RESOLVERS] else [*map(_upstream, targets)])
            server.forwards.append(forward)
            unknown = [option for option in options if not _forward_option(forward, option.words)]
        case ["forward", *_]:
            raise ValueError("expected a zone and at least one server")
        case ["cache", *arguments]:
            server.cache_seconds = _seconds(arguments[0]) if arguments else 3600
            if arguments[1:]:
                config.ignore(directive, "the cache's list of zones")
        case ["rewrite", *arguments]:
            _add_rewrite(config, server, directive, [*arguments, *(w for option in options for w in option.words)])
            return
        case ["loadbalance"] | ["loadbalance", "round_robin"]:
            server.rotate = True
        case ["acl" | "view" | "firewall" as name, *_]:  # These restrict who gets answers.
            server.refuses_all = True
            config.ignored.append(
                f"Corefile line {directive.line}: {name} is not supported, so its block refuses all queries"
            )
            return
        case [name, *_]:
            if name not in NO_EFFECT:
                config.ignore(directive)
            return
    for option in unknown:
        config.ignore(option, f"{directive.name}'s `{' '.join(option.words)}`")


def _kubernetes_option(kubernetes: Kubernetes, words: list[str]) -> bool:
    match words:
        case ["ttl", seconds]:
            kubernetes.ttl = _seconds(seconds)
        case ["pods", "disabled" | "insecure" | "verified" as mode]:
            kubernetes.pods = mode
        case ["fallthrough", *zones]:
            kubernetes.fallthrough = _names(zones) or ["."]
        case _:
            return False
    return True


def _hosts_option(hosts: Hosts, words: list[str]) -> bool:
    match words:
        case ["ttl", seconds]:
            hosts.ttl = _seconds(seconds)
        case ["fallthrough", *zones]:
            hosts.fallthrough = _names(zones) or ["."]
        case [text, *names] if names and "%" not in text:
            address = ip_address(text)
            for name in _names(names):
                hosts.addresses.setdefault(name, []).append(str(address))
                hosts.names.setdefault(f"{address.reverse_pointer}.", []).append(name)
        case _:
            return words == ["no_reverse"]
    return True


def _forward_option(forward: Forward, words: list[str]) -> bool:
    match words:
        case ["except", *zones]:
            forward.exceptions += _names(zones)
        case ["force_tcp"]:
            forward.force_tcp = True
        case _:
            return False
    return True


def _add_rewrite(config: DnsConfig, server: ServerBlock, directive: Directive, words: list[str]) -> None:
    last = words[:1] != ["continue"]
    words = words[1:] if words[:1] in (["stop"], ["continue"]) else words
    if "answer" in words:  # Answers always carry the name that was asked for.
        if "value" in words[words.index("answer") :]:
            config.ignore(directive, "rewrite's `answer value`")
        words = words[: words.index("answer")]
    match words:
        case ["name", old, new] | ["name", "exact", old, new]:
            pattern, replacement = f"^{re.escape(_names([old])[0])}$", _names([new])[0]
        case ["name", "prefix", old, new]:
            pattern, replacement = f"^{re.escape(old)}(.*)", new + "{1}"
        case ["name", "suffix", old, new]:
            pattern, replacement = f"(.*){re.escape(_dotted(old))}$", "{1}" + new
        case ["name", "substring", old, new]:
            pattern, replacement = f"(.*?){re.escape(old)}(.*)", "{1}" + new + "{2}"
        case ["name", "regex", pattern, replacement]:
            pass
        case ["name", *_] | []:
            raise ValueError("expected name [exact|prefix|suffix|substring|regex] FROM TO")
        case _:
            config.ignore(directive, f"rewrite {words[0]}")
            return
    server.rewrites.append(Rewrite(Pattern(pattern), replacement, last))


def _upstream(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:dns://)?(?:([0-9.]+)|\[(.+)\])(?::([0-9]{1,5}))?", text)
    host, port = (found[1] or found[2], int(found[3] or 53)) if found else (text, 53)
    try:
        if 0 < port < 65536:
            return str(ip_address(host)), port
    except ValueError:
        pass
    raise ValueError(f'"{text}" is not a server: give addresses with optional ports, or only {MACHINE_RESOLVERS}')


def _seconds(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError(f'"{text}" is not a number of seconds')
    return int(text)


def _names(words: Iterable[str]) -> list[str]:
    names = list(map(_dotted, words))
    for name in names:
        if len(name) > 254 or not NAME.fullmatch(name):
            raise ValueError(f'"{name}" is not a domain name')
    return names


def _dotted(name: str) -> str:
    return name.lower().removesuffix(".") + "."
