"""What plug-ins print: a result, whose form differs between versions, or an error."""

import json
from ipaddress import IPv4Address, ip_interface
from typing import Any

from minikube.network.cni.config import CHAINS_SINCE, VERSIONS

Result = dict[str, Any]

QUOTED_CHARACTERS = 300


def parse(output: bytes, version: str) -> Result:
    """The result in the form of `version`. Raises ValueError if it is none."""
    try:
        result = json.loads(output)
        if (printed := result.get("cniVersion") or version) not in VERSIONS:
            raise ValueError(printed)
        if printed < CHAINS_SINCE:
            result = _from_legacy(result)
        converted = in_version(result, version)
        pod_address(converted, "")
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(error) from None
    return converted


def in_version(result: Result, version: str) -> Result:
    """Only before 1.0.0 does an address state its family. Plug-ins older than 0.3.0 are never given a result."""
    ips = []
    for entry in result.get("ips") or ():
        family = {"version": str(ip_interface(entry["address"]).version)}
        ips.append({key: entry[key] for key in entry if key != "version"} | (family if version < "1.0.0" else {}))
    return result | {"cniVersion": version} | ({"ips": ips} if ips else {})


def pod_address(result: Result, interface: str) -> IPv4Address | None:
    """The first IPv4 address that is on that interface of the pod, or on none in particular."""
    for entry in result.get("ips") or ():
        index, address = entry.get("interface"), ip_interface(entry["address"]).ip
        on_it = index in (None, -1) or result["interfaces"][index].get("name") == interface
        if on_it and isinstance(address, IPv4Address):
            return address
    return None


def describe_failure(stdout: bytes, stderr: bytes) -> str:
    """The error object if there is one, and else whatever was printed."""
    try:
        error = json.loads(stdout)
        text = "; ".join(filter(None, (error["msg"], error.get("details"))))
        return f"{quote(text.encode())} (code {int(error.get('code', 0))})"
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        return quote(b" ".join((stdout.strip(), stderr)))


def quote(output: bytes) -> str:
    text = " ".join(output[: QUOTED_CHARACTERS * 8].decode(errors="replace").split())
    shown = text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}..."
    return json.dumps(shown, ensure_ascii=False) if text else "nothing"


def _from_legacy(result: Result) -> Result:
    families = [result[key] for key in ("ip4", "ip6") if result.get(key)]
    return {
        "ips": [{"address": each["ip"]} | ({"gateway": g} if (g := each.get("gateway")) else {}) for each in families],
        "routes": [route for each in families for route in each.get("routes") or ()],
        "dns": result.get("dns", {}),
    }
