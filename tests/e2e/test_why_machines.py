"""What only a machine knows reaches `mkube why` however it is asked: a disk, the images, and a pod's ports."""

import json

import pytest

from tests.support.apps import ready_pods, web
from tests.support.building import write
from tests.support.clusters import EXAMPLES, run
from tests.support.disks import small_disk
from tests.support.hosts import connected_hosts
from tests.support.pods import IDLE, container, mount, pod, thing
from tests.support.waiting import until

ALL_CLEAR = "Nothing is wrong in the cluster."


@pytest.fixture(scope="module")
def machines():
    """The control plane with node-1, and `far`, which has joined and has a small disk."""
    with connected_hosts(2) as (first, second):
        (state := second.cluster.home / "clusters").mkdir()
        with small_disk(state, "48m") as disk:
            try:
                first.mkube("up", "--listen", first.address)
                second.mkube(*first.mkube("token", "create").split()[1:], "--node-name", "far")
                yield first, second, disk
            finally:
                second.mkube("down", "--purge", "--now")


@pytest.fixture
def first(machines):
    """Each test starts from an all-clear."""
    first = machines[0]
    until(lambda: first.mkube("why").startswith(ALL_CLEAR))
    yield first
    first.kubectl("delete", "deploy,svc,ing,netpol,pdb,pod", "--all", "--grace-period=1")


def apply(host, *manifests):
    host.mkube("apply", "-f", "-", input="\n---\n".join(map(json.dumps, manifests)))


def says(host, *words):
    """On the command line, by a kubeconfig, and on the dashboard."""

    def on_dashboard():
        url = host.mkube("dashboard").strip().replace("/?", "/overview?")
        return run(*host.enter, "sh", "-c", 'curl -sN --max-time 60 "$0" | grep -m1 \'"findings"\'', url)

    def check():
        for said in (host.mkube("why"), host.mkube("why", "--kubeconfig", host.cluster.kubeconfig), on_dashboard()):
            assert all(word in said for word in words), said

    until(check)


def test_who_fills_a_joined_machines_disk(first, machines):
    volumes = [{"name": "data", "emptyDir": {}}]
    hog = container(
        f"head -c 30m /dev/zero > /data/file; echo done; {IDLE}", image="host", volumeMounts=[mount("data")]
    )
    apply(first, pod("hog", hog, volumes=volumes, nodeName="far", priorityClassName="system-cluster-critical"))
    until(lambda: "done" in first.mkube("logs", "hog", check=False).stdout)
    until(lambda: first.mkube("why").startswith(ALL_CLEAR))

    machines[2].fill()
    try:
        says(first, "is full, so its pods cannot start or write; the largest part is pod/hog in default")
    finally:
        machines[2].free()


def test_an_older_build_a_near_miss_and_a_wrong_port_on_a_joined_machine(first, machines, tmp_path):
    def build(version):
        write(tmp_path, {"version": version, "Dockerfile": "FROM host\nCOPY version /version"})
        machines[1].mkube("image", "build", "-t", "shop:dev", tmp_path)

    build("one")
    first.mkube("apply", "-f", "-", input=web(replicas=1, nodeName="far").replace('"host"', '"shop:dev"'))
    until(lambda: ready_pods(first.cluster, "web", 1) and first.mkube("why").startswith(ALL_CLEAR))

    build("two")
    apply(
        first,
        pod("typo", container(image="shop:devv", imagePullPolicy="Never"), nodeName="far"),
        thing("Service", "guess", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}),
    )
    says(first, "runs an older build of", "which is on the machine", "listens on: 8080")

    first.kubectl("delete", "pod/typo", "svc/guess")
    first.mkube("rollout", "restart", "deployment/web")
    until(lambda: first.mkube("why").startswith(ALL_CLEAR))


def test_the_examples_draw_no_finding_until_a_budget_holds_up_a_drain(first):
    for example in ("web.yaml", "networking/ingress.yaml", "networking/policy.yaml", "scheduling/drain.yaml"):
        first.mkube("apply", "-f", EXAMPLES / example)
    first.kubectl("wait", "--for=condition=Available", "deploy", "--all", "--timeout=90s")
    until(lambda: first.mkube("why") == f"{ALL_CLEAR}\n")

    first.kubectl("patch", "pdb/guarded", "-p", '{"spec": {"minAvailable": 3}}')
    first.kubectl("cordon", "node-1", "far")
    try:
        says(first, "cannot be drained", "needs every pod that it selects")
    finally:
        first.kubectl("uncordon", "node-1", "far")
