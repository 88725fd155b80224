"""What pods find in their node's own folders, and mounts that travel between pods."""

import re

import pytest

from tests.support.pods import IDLE, Pods, container, mount, pod
from tests.support.waiting import until

# Fluent Bit's and Promtail's usual patterns.
LINK = re.compile(r"(?P<pod>[a-z0-9][-a-z0-9.]*)_(?P<namespace>[^_]+)_(?P<container>.+)-(?P<id>[a-z0-9]{64})\.log")
LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z (?P<stream>stdout|stderr) (?P<tag>[FP]) (?P<text>.*)")


@pytest.fixture
def pods(kubectl):
    return Pods(kubectl)


@pytest.fixture(scope="module")
def node(admin):
    return admin.get("nodes")["items"][0]["metadata"]["name"]


def on_path(name, node, path, propagation="None", **fields):
    mounts = [mount("host", path, mountPropagation=propagation)]
    volumes = [{"name": "host", "hostPath": {"path": path}}]
    return pod(name, container(volumeMounts=mounts, **fields), volumes=volumes, nodeName=node)


def test_a_log_is_named_linked_and_formatted_as_collectors_expect_and_goes_with_its_pod(kubectl, pods, node):
    kubectl.apply(
        pod("talker", container(f"echo hello; echo oops >&2; {IDLE}"), nodeName=node),
        on_path("collector", node, "/var/log"),
    )
    pods.ready("collector")
    container_id = pods.ready("talker")["containerStatuses"][0]["containerID"].partition("://")[2]
    uid, namespace = kubectl.get("pod", "talker")["metadata"]["uid"], kubectl.namespace

    link = pods.sh("collector", f"ls /var/log/containers/talker_{namespace}_*").strip()

    named = LINK.fullmatch(link.removeprefix("/var/log/containers/")).groupdict()
    assert named == {"pod": "talker", "namespace": namespace, "container": "main", "id": container_id}
    assert pods.sh("collector", f"readlink {link}").strip() == f"/var/log/pods/{namespace}_talker_{uid}/main/0.log"
    expected = {("stdout", "F", "hello"), ("stderr", "F", "oops")}
    until(lambda: {LINE.fullmatch(x).groups() for x in pods.sh("collector", f"cat {link}").splitlines()} == expected)

    kubectl("delete", "pod", "talker")
    until(lambda: not pods.sh("collector", f"find /var/log -name '*{uid}' -o -name '*{container_id}*'"), within=150)


def test_a_bidirectional_mount_reaches_the_pods_that_ask_for_mounts(kubectl, pods, node):
    path = f"/var/lib/kubelet/plugins/{kubectl.namespace}"
    kubectl.apply(
        on_path("mounter", node, path, "Bidirectional", securityContext={"privileged": True}),
        on_path("follower", node, path, "HostToContainer"),
        on_path("private", node, path),
    )
    for name in ("mounter", "follower", "private"):
        pods.ready(name)

    pods.sh("mounter", f"cd {path}; mkdir inner; mount -t tmpfs tmpfs inner; touch inner/file")
    seen = [pods.sh(name, f"ls {path}/inner") for name in ("follower", "private")]
    pods.sh("mounter", f"umount {path}/inner")

    assert seen == ["file\n", ""]
    assert pods.sh("follower", f"ls {path}/inner") == ""
