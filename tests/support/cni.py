"""Debian's CNI plug-ins, lists of them, and plug-ins that misbehave."""

import json
import shutil

from tests.support.clusters import ROOT

DEBIAN = ROOT / ".tools/cni/usr/lib/cni"
BRIDGE = {
    "type": "bridge",
    "isDefaultGateway": True,
    "capabilities": {"ipRanges": True},
    "ipam": {"type": "host-local"},
}
BANDWIDTH = {"type": "bandwidth", "capabilities": {"bandwidth": True}}

# Notes each call in the node's /var/log, runs the given shell text, and then passes the previous result on.
SCRIPT = """#!/bin/sh
request=$(cat)
printf '%s\\t%s\\t%s\\t%s\\t%s\\n' "${0##*/}" "$CNI_COMMAND" "$CNI_NETNS" "$CNI_ARGS" "$request" >>/var/log/calls
BODY
[ "$CNI_COMMAND" != ADD ] || printf %s "$request" | sed 's/.*"prevResult": //; s/}$//'
"""


def install(folder, plugins, scripts=None, **fields):
    """Returns the values of --cni-config and --cni-bin."""
    (programs := folder / "bin").mkdir(exist_ok=True)
    for name in ("bridge", "host-local", "bandwidth", "ptp", "macvlan"):
        if not (programs / name).exists():
            shutil.copy(DEBIAN / name, programs)
    for name, body in (scripts or {}).items():
        (programs / name).write_text(SCRIPT.replace("BODY", body))
        (programs / name).chmod(0o755)
    config = folder / "pods.conflist"
    config.write_text(json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins, **fields}))
    return str(config), str(programs)


def leases(node_folder):
    """The addresses that host-local has given out."""
    return {path.name for path in node_folder.glob("root/var/lib/cni/networks/*/[0-9]*")}


def calls(node_folder):
    """(plug-in, command, CNI_NETNS, CNI_ARGS, request) for each call of a script."""
    log = node_folder / "root/var/log/calls"
    rows = [line.split("\t") for line in log.read_text().splitlines()] if log.exists() else []
    return [(*row[:4], json.loads(row[4])) for row in rows]
