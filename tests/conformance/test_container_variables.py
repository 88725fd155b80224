"""A container's variables and command line, and the paths that are made from its variables."""

import ipaddress
import math

import pytest

from minikube.api import quantity
from tests.support.conformance import conformance
from tests.support.pods import Given, container, field, job, key, mount, pod, thing, variables
from tests.support.waiting import until

given = Given()
DATA = {"colour": "red", "dotted.key": "two words", "1st": ""}
PREFIXES = ("", "p_", "p-", "9", "%@!. ", "$(colour)")


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def environment(name, **fields):
    """With no shell, which would drop the odd names."""
    return job(name, "", command=["env"], **fields)


@given(
    thing("ConfigMap", "source", data=DATA),
    thing("Secret", "source", stringData=DATA),
    *(environment(f"one-{kind}".lower(), env=[key("A", kind, "source", "colour")]) for kind in ("configMap", "secret")),
)
@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("configmap", marks=conformance("ConfigMap, from environment field")),
        pytest.param("secret", marks=conformance("Secrets, pod environment field")),
    ],
)
def test_one_key_becomes_one_variable(pods, kind):
    found = variables(pods.output(f"one-{kind}"))

    assert found["A"] == "red" and not found.keys() & DATA.keys()


@given(
    *(
        environment(f"all-{kind}".lower(), envFrom=[{f"{kind}Ref": {"name": "source"}, "prefix": p} for p in PREFIXES])
        for kind in ("configMap", "secret")
    )
)
@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(
            "configmap",
            marks=[
                conformance("ConfigMap, from environment variables"),
                conformance("ConfigMap, from environment field with various prefixes"),
            ],
        ),
        pytest.param(
            "secret",
            marks=[
                conformance("Secrets, pod environment from source", which="via the environment"),
                conformance("Secrets, pod environment from source", which="various prefixes"),
            ],
        ),
    ],
)
def test_all_keys_become_variables_behind_any_prefix(pods, kind):
    expected = {prefix + name: value for prefix in PREFIXES for name, value in DATA.items()}

    assert variables(pods.output(f"all-{kind}")).items() >= expected.items()


FIELDS = (
    *("metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"),
    *("status.podIP", "status.hostIP"),
)


@conformance("DownwardAPI, environment for name, namespace and ip")
@conformance("DownwardAPI, environment for Pod UID")
@conformance("DownwardAPI, environment for host ip")
@conformance("DownwardAPI, environment for hostIPs")
@given(environment("own", env=[field(path, path) for path in (*FIELDS, "status.hostIPs", "status.podIPs")]))
def test_variables_hold_the_pods_own_fields(pods, rest):
    found, own = variables(pods.output("own")), rest.get("pods/own")

    for path in FIELDS:
        part, name = path.split(".")
        assert found[path] == own[part][name]
    for name in ("hostIPs", "podIPs"):
        assert found[f"status.{name}"] == ",".join(each["ip"] for each in own["status"][name])
    assert ipaddress.ip_address(found["status.podIP"]) != ipaddress.ip_address(found["status.hostIP"])


AMOUNTS = ("limits.cpu", "limits.memory", "requests.cpu", "requests.memory")


def measuring(name, resources):
    env = [{"name": amount, "valueFrom": {"resourceFieldRef": {"resource": amount}}} for amount in AMOUNTS]
    return environment(name, env=env, resources=resources)


def amounts(pods, name):
    found = variables(pods.output(name))
    return [int(found[amount]) for amount in AMOUNTS]


@conformance("DownwardAPI, environment for CPU and memory limits and requests")
@given(measuring("sized", {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1250m", "memory": "64Mi"}}))
def test_variables_hold_requests_and_limits_rounded_up(pods):
    assert amounts(pods, "sized") == [2, 64 << 20, 1, 32 << 20]


@conformance("DownwardAPI, environment for default CPU and memory limits and requests")
@given(measuring("unlimited", {}), measuring("zero", {"limits": {"cpu": "0", "memory": "0"}}))
@pytest.mark.parametrize("name", ["unlimited", "zero"])
def test_no_limit_reads_as_what_the_node_can_give(pods, rest, name):
    found = amounts(pods, name)

    node = rest.get(f"/api/v1/nodes/{rest.get(f'pods/{name}')['spec']['nodeName']}")["status"]["allocatable"]
    assert found == [math.ceil(quantity.parse(node["cpu"])), quantity.value(node["memory"]), 0, 0]


@conformance("Pods, service environment variables")
def test_a_service_is_described_to_pods_that_start_after_it(pods, rest):
    ports = [{"port": 8765, "targetPort": 8080}]
    address = rest.post("services", thing("Service", "shop", spec={"ports": ports}))["spec"]["clusterIP"]
    url = f"tcp://{address}:8765"

    def described():
        """A kubelet may hear of the pod before it hears of the Service."""
        created = rest.post("pods", {**environment(""), "metadata": {"generateName": "customer-"}})
        found = variables(pods.output(created["metadata"]["name"]))
        return {name.removeprefix("SHOP_"): value for name, value in found.items() if name.startswith("SHOP_")}

    assert until(described) == {
        "SERVICE_HOST": address,
        "SERVICE_PORT": "8765",
        "PORT": url,
        "PORT_8765_TCP": url,
        "PORT_8765_TCP_PROTO": "tcp",
        "PORT_8765_TCP_PORT": "8765",
        "PORT_8765_TCP_ADDR": address,
    }


COMPOSED = [{"name": "A", "value": "a"}, {"name": "B", "value": "b"}, {"name": "BOTH", "value": "$(A);;$(B)"}]


@given(
    job("in-variables", "echo $BOTH", env=COMPOSED),
    job("in-command", "", command=["echo", "$(BOTH)"], env=COMPOSED),
    job("in-arguments", "", command=["echo"], args=["$(BOTH)"], env=COMPOSED),
)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param("in-variables", marks=conformance("Environment variables, expansion")),
        pytest.param("in-command", marks=conformance("Environment variables, command expansion")),
        pytest.param("in-arguments", marks=conformance("Environment variables, command argument expansion")),
    ],
)
def test_a_reference_to_a_variable_is_expanded(pods, name):
    assert pods.output(name) == ["a;;b"]


def with_sub_path(name, folder):
    """The annotation `folder` names the part of /whole that is also at /part."""
    mounts = [mount("data", "/whole"), mount("data", "/part", subPathExpr="$(FOLDER)")]
    main = container(env=[field("FOLDER", "metadata.annotations['folder']")], volumeMounts=mounts)
    return pod(name, main, metadata={"annotations": {"folder": folder}}, volumes=[{"name": "data", "emptyDir": {}}])


def point_at(rest, name, folder):
    rest.patch(f"pods/{name}", {"metadata": {"annotations": {"folder": folder}}})


def remove(rest, name):
    rest.delete(f"pods/{name}")
    until(lambda: rest.get(f"pods/{name}", 404))


@conformance("VolumeSubpathEnvExpansion, subpath expansion")
@conformance("VolumeSubpathEnvExpansion, subpath test writes")
@given(with_sub_path("writer", "logs/today"))
def test_an_expanded_sub_path_takes_writes_and_is_not_needed_again_for_deletion(pods, rest):
    pods.ready("writer")

    assert pods.sh("writer", "echo a > /whole/logs/today/a; echo b > /part/b; cat /part/a /whole/logs/*/b") == "a\nb\n"

    point_at(rest, "writer", "/broken")
    assert pods.sh("writer", "cat /part/b") == "b\n"
    remove(rest, "writer")


@given(with_sub_path("absolute", "/tmp"), with_sub_path("upward", ".."))
@pytest.mark.parametrize(
    ("name", "message"),
    [
        pytest.param(
            "absolute",
            "error SubPath `/tmp` must not be an absolute path",
            marks=conformance("VolumeSubpathEnvExpansion, subpath with absolute path"),
        ),
        pytest.param(
            "upward",
            "unable to provision SubPath `..`: must not contain '..'",
            marks=conformance("VolumeSubpathEnvExpansion, subpath with backticks"),
        ),
    ],
)
def test_a_sub_path_that_leaves_its_volume_keeps_the_container_from_starting(pods, rest, name, message):
    assert pods.waiting(name, "CreateContainerConfigError")["message"] == message
    assert pods.event(name, "Failed") == f"Error: {message}"
    remove(rest, name)


@conformance("VolumeSubpathEnvExpansion, subpath ready from failed state")
@given(with_sub_path("mended", ""))
def test_a_container_starts_once_its_sub_path_can_be_expanded(pods, rest):
    assert pods.waiting("mended", "CreateContainerConfigError")["message"] == "missing value for FOLDER"

    point_at(rest, "mended", "here")

    pods.ready("mended")
    assert pods.sh("mended", "ls /whole") == "here\n"
