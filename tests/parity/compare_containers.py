"""Can a process tell mkube's containers from containerd's?

    python -m tests.parity.compare_containers KUBERNETES MKUBE [--all]

A cluster is a kubeconfig, or a command that stands for kubectl. Both must be on one machine, and have the image
busybox. container_view.sh runs on each in a plain, a non-root and a privileged container, and the lines that differ
are printed. The exit code is 1 if there are any. --all adds those that are known, with their reasons.
"""

import argparse
import json
import re
import sys
import uuid
from pathlib import Path

from tests.parity.compare_manifests import kubectl_for
from tests.support.clusters import run
from tests.support.pods import Pods, job, mount, sized
from tests.support.waiting import until

SCRIPT = Path(__file__).with_name("container_view.sh").read_text().replace("$", "$$")
CONTAINERS = {"plain": {}, "non-root": {"runAsUser": 1000}, "privileged": {"privileged": True}}
# What each cluster chooses for itself, and what no program acts on.
CHOSEN = re.compile(
    r"pipe:\[\d+\]|\b10(\.\d+){3}\b|fe80::[\w:]+|link/ether \S+|@if\d+|\d+(?=: eth0)| tentative|qlen \d+|,relatime"
    r"|(?<=overlay rw),.*| (private|master:\d+)(?= cgroup)|(/var)?(?=/run/secrets)"
)
KNOWN = {
    "It comes from the image": r"environment: (HOME|PATH)=|status: Groups:",
    "It comes from the cluster's DNS settings": r"etc: /etc/resolv.conf",
    "As with containerd 2; older ones leave the kernel's defaults": r"ip_unprivileged_port_start|ping_group_range",
    "As with Calico or Cilium, the address is a /32": r"address: .*eth0 +inet |route: (default|/24 via| dev)",
    "As on cgroup v2, a container has a cgroup namespace": r"cgroup: \d+:",
    "A container's cpuset is inherited": r"clone_children",
    "Only a privileged container has them": r"(plain|non-root) .*/sys/fs/cgroup/(freezer|blkio|systemd)",
    "Its flags are stricter": r"mount: /(dev/shm|sys/firmware|proc/acpi) |shm/null",
    "The folder that holds the hierarchies is read-only": r"(plain|non-root) mount: /sys/fs/cgroup ",
    "Masked by the machine's /dev/null": r"mount: /proc/(interrupts|kcore|keys|timer_list|latency_stats) ",
    "Memory is swapped if the machine swaps, and one tmpfs holds all tokens": r"mount: /(memory|run/secrets/\S+) ",
    "It dangles on a kernel without /proc/kcore": r"'/dev/core'",
    "It follows the node's own /sys": r"privileged mount: /sys ",
}


def view(cluster):
    namespace = f"compare-{uuid.uuid4().hex[:8]}"

    def kubectl(*arguments, **options):
        return run(*kubectl_for(cluster), "-n", namespace, *arguments, **options)

    kubectl.get = lambda *arguments: json.loads(kubectl("get", *arguments, "-o", "json"))
    volumes = [{"name": "volume", "emptyDir": {}}, {"name": "memory", "emptyDir": {"medium": "Memory"}}]
    common = {"resources": sized("500m", "64Mi"), "volumeMounts": [mount("volume"), mount("memory")]}
    kubectl("create", "namespace", namespace)
    try:
        until(lambda: kubectl("get", "serviceaccount", "default"))
        for name, context in CONTAINERS.items():
            manifest = job(name, SCRIPT, securityContext=context, spec={"volumes": volumes}, **common)
            kubectl("create", "-f", "-", input=json.dumps(manifest))
        return {f"{name} {CHOSEN.sub('', line)}" for name in CONTAINERS for line in Pods(kubectl).output(name)}
    finally:
        kubectl("delete", "namespace", namespace, "--wait=false")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kubernetes")
    parser.add_argument("mkube")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    theirs, ours, unknown = view(options.kubernetes), view(options.mkube), 0
    for line in sorted(theirs ^ ours):
        reason = next((reason for reason, pattern in KNOWN.items() if re.search(pattern, line)), None)
        unknown += not reason
        if options.all or not reason:
            print(f"{'mkube' if line in ours else 'Kubernetes':10} {line}" + (f"  # {reason}" if reason else ""))
    print(f"{len(theirs & ours)} lines agree, {len(theirs ^ ours) - unknown} differ in known ways, {unknown} in others")
    return bool(unknown)


if __name__ == "__main__":
    sys.exit(main())
