"""The files of /etc that tell a pod its name and how to find others."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from minikube.api.address_plan import DOMAIN
from minikube.api.errors import MkubeError
from minikube.runtime.files import read_bytes, write_bytes

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

log = logging.getLogger(__name__)

NAMES = ("hosts", "hostname", "resolv.conf")
MAX_NAMESERVERS, MAX_SEARCHES = 3, 32
STANDARD_HOSTS = """\
127.0.0.1\tlocalhost
::1\tlocalhost ip6-localhost ip6-loopback
fe00::0\tip6-localnet
fe00::0\tip6-mcastprefix
fe00::1\tip6-allnodes
fe00::2\tip6-allrouters
"""


def write_all(folder: Path, pod: Pod, address: str, cluster_dns: str) -> None:
    texts = hosts(pod, address), hostname(pod) + "\n", resolv_conf(pod, _read("/etc/resolv.conf"), cluster_dns)
    for name, text in zip(NAMES, texts, strict=True):
        write(f"{folder}/{name}", text)


def write(path: str, text: str) -> None:
    """In place, since running containers have it mounted, and only if it differs, since they may be reading it."""
    data = text.encode()
    if not (os.path.exists(path) and os.path.getsize(path) == len(data) and read_bytes(path) == data):
        write_bytes(path, data, 0o644)


def hostname(pod: Pod) -> str:
    name = _names(pod)[0 if pod["spec"].get("setHostnameAsFQDN") else -1]
    if len(name) > 64 and not pod["spec"].get("hostNetwork"):
        raise MkubeError(
            "failed to construct FQDN from pod hostname and cluster domain, "
            f"FQDN {name} is too long (64 characters is the max, {len(name)} characters requested)"
        )
    return name


def hosts(pod: Pod, address: str) -> str:
    if pod["spec"].get("hostNetwork"):
        known = _read("/etc/hosts") or STANDARD_HOSTS
        text = "# Kubernetes-managed hosts file (host network).\n" + known.removesuffix("\n") + "\n"
    else:
        text = "# Kubernetes-managed hosts file.\n" + STANDARD_HOSTS
    text += _row(address, *_names(pod))
    if aliases := pod["spec"].get("hostAliases"):
        text += "\n# Entries added by HostAliases.\n"
        text += "".join(_row(alias["ip"], *alias.get("hostnames", ())) for alias in aliases)
    return text


def resolv_conf(pod: Pod, machine_resolv_conf: str, cluster_dns: str) -> str:
    servers, searches, options = _resolver_by_policy(pod, machine_resolv_conf, cluster_dns)
    extra = pod["spec"].get("dnsConfig", {})
    servers = list(dict.fromkeys([*servers, *extra.get("nameservers", ())]))[:MAX_NAMESERVERS]
    searches = list(dict.fromkeys([*searches, *extra.get("searches", ())]))[:MAX_SEARCHES]
    options += (f"{o['name']}:{o['value']}" if o.get("value") else o["name"] for o in extra.get("options", ()))
    options = list({option.partition(":")[0]: option for option in options}.values())
    lines = [("search", searches), *(("nameserver", [server]) for server in servers), ("options", options)]
    return "".join(f"{keyword} {' '.join(words)}\n" for keyword, words in lines if words)


def _resolver_by_policy(pod: Pod, machine_resolv_conf: str, cluster_dns: str) -> tuple[list[str], list[str], list[str]]:
    policy = pod["spec"].get("dnsPolicy", "ClusterFirst")
    if policy == "None":
        return [], [], []
    lines = [words for line in machine_resolv_conf.splitlines() if (words := line.split())]

    def given(keyword: str) -> list[str]:
        return [word for words in lines if words[0] == keyword for word in words[1:]]

    searches = [domain.rstrip(".") for domain in given("search") if domain != "."]
    if policy == "Default" or (policy == "ClusterFirst" and pod["spec"].get("hostNetwork")):
        # Pods reach neither the machine's loopback nor IPv6, but the cluster's DNS forwards to such resolvers.
        reachable = [server for server in given("nameserver") if not server.startswith("127.") and ":" not in server]
        return reachable or [cluster_dns], searches, given("options")
    own = [f"{pod['metadata']['namespace']}.svc.{DOMAIN}", f"svc.{DOMAIN}", DOMAIN]
    return [cluster_dns], own + searches, ["ndots:5"]


def _names(pod: Pod) -> list[str]:
    """The pod's full name, if it has a subdomain, and its short one."""
    spec = pod["spec"]
    if spec.get("hostNetwork"):
        return [spec["nodeName"]]
    short = (spec.get("hostname") or pod["metadata"]["name"])[:63].rstrip("-.")
    if not spec.get("subdomain"):
        return [short]
    return [f"{short}.{spec['subdomain']}.{pod['metadata']['namespace']}.svc.{DOMAIN}", short]


def _read(machine_file: str) -> str:
    try:
        return Path(machine_file).read_text(errors="replace")
    except FileNotFoundError:
        return ""
    except OSError as error:
        log.warning("cannot read %s, so it is taken to be empty: %s", machine_file, error.strerror)
        return ""


def _row(*words: str) -> str:
    return "\t".join(words) + "\n"
