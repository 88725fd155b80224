"""`hostUsers: false`. On Kubernetes these need a runtime with user namespaces; without, the pod must not start."""

import json

import pytest

from tests.support.pods import IDLE, Given, command, container, job, mount, pod, thing
from tests.support.waiting import until

given = Given()
OWN = {"hostUsers": False}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


@pytest.fixture(autouse=True)
def only_where_supported(pods, request):
    """Elsewhere, such as without root, each scenario's right outcome is the refusal."""
    handlers = pods.kubectl.get("nodes")["items"][0]["status"].get("runtimeHandlers", ())
    if not any(handler["features"].get("userNamespaces") for handler in handlers):
        assert request.config.getoption("--kubeconfig") or request.config.getoption("--unprivileged")
        assert pods.event("one", "FailedCreatePodSandBox", "can't set `spec.hostUsers: false`")
        assert pods.waiting("one", "ContainerCreating") and "podIP" not in pods.status("one")
        pytest.xfail("the node has no user namespaces, and rightly refuses the pod")


@given(pod("one", container(), container(name="other"), **OWN), pod("two", **OWN))
def test_each_pod_has_a_range_of_its_own_that_its_containers_share(pods):
    def maps(name, called="main"):
        pods.ready(name)
        return pods.sh(name, "cat /proc/self/uid_map /proc/self/gid_map", called=called).split()

    inside, first, count, *groups = maps("one")

    assert (inside, count, groups) == ("0", "65536", [inside, first, count]) and int(first) >= 65536
    assert maps("one", "other") == maps("one")
    assert abs(int(maps("two")[1]) - int(first)) >= 65536


PATHS = "/ /bin/sh /new /dev /dev/shm /etc/hosts /disk /disk/new /memory /config/key /part /made"
VOLUMES = [
    {"name": "disk", "emptyDir": {}},
    {"name": "memory", "emptyDir": {"medium": "Memory"}},
    {"name": "config", "configMap": {"name": "owners", "defaultMode": 0o400}},
]
MOUNTS = [mount("disk"), mount("memory"), mount("config"), mount("disk", "/part", subPath="part")]
WRITES = "touch /new /disk/new /memory/new /part/new /bin/new && echo >> /etc/passwd && cat /config/key > /dev/stdout"


@given(
    thing("ConfigMap", "owners", data={"key": "secret\n"}),
    job(
        "owners",
        f"{WRITES} && stat -Lc %u:%g {PATHS} | uniq",
        workingDir="/made",
        volumeMounts=MOUNTS,
        spec={"volumes": VOLUMES, **OWN},
    ),
)
def test_root_owns_the_image_and_the_volumes(pods):
    assert pods.output("owners") == ["secret", "0:0"]


@given(
    job(
        "user",
        "touch /disk/new; id -u > /dev/stdout; stat -c %u:%g /disk/new; grep CapEff /proc/self/status",
        volumeMounts=[mount("disk")],
        spec={"volumes": VOLUMES[:1], "securityContext": {"runAsUser": 1000, "fsGroup": 2000}, **OWN},
    )
)
def test_users_and_fs_group_are_the_pods_own(pods):
    assert pods.output("user") == ["1000", "1000:2000", "CapEff:\t0000000000000000"]


SYSCTLS = {"kernel.shm_rmid_forced": "1", "net.ipv4.tcp_fin_timeout": "7", "net.ipv4.ping_group_range": "0 1000"}


@given(
    job(
        "sysctls",
        f"sysctl -n {' '.join(SYSCTLS)}",
        spec={"securityContext": {"sysctls": [{"name": name, "value": v} for name, v in SYSCTLS.items()]}, **OWN},
    )
)
def test_sysctls_are_set(pods):
    assert [" ".join(line.split()) for line in pods.output("sysctls")] == list(SYSCTLS.values())


NESTED = "unshare -Urpf --mount-proc true && echo nested || echo refused; grep -c ' /proc/' /proc/mounts || true"


@given(job("unmasked", NESTED, securityContext={"procMount": "Unmasked"}, spec=OWN), job("masked", NESTED, spec=OWN))
def test_only_an_unmasked_proc_allows_nested_containers(pods):
    assert pods.output("unmasked") == ["nested", "0"]
    assert "refused" in pods.output("masked")


PRIVILEGES = """
    mount -t tmpfs own /tmp && hostname renamed && ip link set lo mtu 1400 && echo allowed
    mknod /tmp/null c 1 3 2>/dev/null || echo no devices
    mount -o remount,bind,rw /disk 2>/dev/null; touch /disk/new 2>/dev/null || echo read-only
"""


@given(
    job(
        "privileged",
        PRIVILEGES,
        securityContext={"privileged": True},
        volumeMounts=[mount("disk", readOnly=True)],
        spec={"volumes": VOLUMES[:1], **OWN},
    )
)
def test_privilege_ends_at_the_pods_own_namespaces(pods):
    assert pods.output("privileged") == ["allowed", "no devices", "read-only"]


PROBED = container(
    f"touch /ready; httpd -p 80; {IDLE}",
    startupProbe={"tcpSocket": {"port": 80}, "periodSeconds": 1, "failureThreshold": 60},
    readinessProbe={**command("test -O /ready"), "periodSeconds": 1},
)


@given(pod("debugged", PROBED, **OWN), pod("shared", shareProcessNamespace=True, **OWN))
def test_probes_and_ephemeral_containers_are_inside_it(pods):
    debug = container("cat /proc/self/uid_map; ls /proc/1/root/ready", name="debug", targetContainerName="main")
    pods.ready("debugged")
    pods.ready("shared")

    patch = json.dumps({"spec": {"ephemeralContainers": [debug]}})
    pods.kubectl("patch", "pod", "debugged", "--subresource=ephemeralcontainers", "-p", patch)

    pods.container("debugged", lambda status: status["state"]["terminated"], called="debug")
    own_map = pods.sh("debugged", "cat /proc/self/uid_map")
    assert pods.kubectl("logs", "debugged", "-c", "debug") == f"{own_map}/proc/1/root/ready\n"
    assert pods.sh("shared", "grep Uid /proc/1/status").split()[1:] == ["0"] * 4


CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
CLAIMED = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "shared"}}]}
LOCKED_DOWN = {"readOnlyRootFilesystem": True, "seccompProfile": {"type": "RuntimeDefault"}}


def test_a_claim_keeps_its_owners_from_one_pod_to_the_next(pods):
    fields = {"volumeMounts": [mount("data")], "securityContext": LOCKED_DOWN}
    pods.kubectl.apply(
        thing("PersistentVolumeClaim", "shared", spec=CLAIM),
        job("writes", "touch /data/file; chown 7:8 /data/file", spec=CLAIMED | OWN, **fields),
    )
    pods.output("writes")

    for name, users in (("mapped", OWN), ("plain", {})):
        pods.kubectl.apply(job(name, "stat -c %u:%g /data/file", spec=CLAIMED | users, **fields))
        assert pods.output(name) == ["7:8"]


@given(pod("nginx", {"name": "main", "image": "nginx", "imagePullPolicy": "IfNotPresent"}, **OWN))
def test_a_server_that_switches_user_is_reached_by_another_pod(pods):
    address = pods.ready("nginx")["podIP"]
    pods.ready("two")

    assert "nginx" in until(lambda: pods.sh("two", f"timeout 5 wget -qO- {address}"))
