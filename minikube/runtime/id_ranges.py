"""Which of the machine's user and group ids a pod with a user namespace of its own gets.

A pod's range is noted in its folder, so it lasts as long as the pod, whatever happens to the daemon.
"""

import glob
import itertools
import os
import zlib
from functools import cache

from minikube.runtime import files, users
from minikube.runtime.errors import StartError
from minikube.runtime.spec import IDS_PER_POD

# Above what useradd and systemd hand out, and beneath 2**31, which some programs take for negative.
_DEFAULT_IDS = range(0x7000_0000, 0x7FFE_0000)
_KUBELET_USER = "kubelet"  # As in Kubernetes, an administrator chooses the ids by giving them to this user.


@cache
def can_map_ids() -> bool:
    """Only the machine's own root may make id-mapped mounts of its disks."""
    return users.is_root() and files.read("/proc/self/uid_map").split() == ["0", "0", str(2**32 - 1)]


def reserve(node: str, sandbox: str) -> int:
    """The first of the pod's ids. No other pod of the cluster has them, on this node or another of the machine."""
    if not can_map_ids():
        raise StartError("id-mapped mounts need the machine's root, and mkube runs without it; start it with sudo")
    note = f"{files.pod_folder(node, sandbox)}/ids.json"
    if first := files.load(note):
        return int(first)
    cluster = glob.escape(os.path.dirname(os.path.dirname(node)))
    notes = (path for folder in ("nodes/*/pods", "history/*") for path in glob.glob(f"{cluster}/{folder}/*/ids.json"))
    first = first_free(available_ids(), set(map(files.load, notes)), sandbox)
    os.makedirs(os.path.dirname(note), exist_ok=True)
    files.save(note, first)
    return first


def available_ids() -> range:
    uids, gids = (users.subordinate_range(f"/etc/{name}", _KUBELET_USER) for name in ("subuid", "subgid"))
    if uids != gids or not all(number.isdecimal() for number in uids or ()):
        raise StartError(f"/etc/subuid and /etc/subgid must give the user {_KUBELET_USER} the same first id and count")
    return range(int(uids[0]), int(uids[0]) + int(uids[1])) if uids else _DEFAULT_IDS


def first_free(ids: range, taken: set[int], sandbox: str) -> int:
    """The search begins at a place that depends on the pod, so that two clusters seldom choose the same."""
    firsts = range(max(ids.start, IDS_PER_POD), ids.stop - IDS_PER_POD + 1, IDS_PER_POD)
    start = zlib.crc32(sandbox.encode()) % max(len(firsts), 1)
    for first in itertools.chain(firsts[start:], firsts[:start]):
        if first not in taken:
            return first
    raise StartError(
        f"too few subordinate ids: there are enough for {len(firsts)} such pods, at {IDS_PER_POD} each; "
        f"delete one, or give the user {_KUBELET_USER} more in /etc/subuid and /etc/subgid"
    )
