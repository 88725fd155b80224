"""A pod that uses more local storage than its limits allow is evicted."""

import pytest

from tests.support.pods import IDLE, Given, conditions, container, mount, pod

given = Given()
POD_LIMIT = "Pod ephemeral local storage usage exceeds the total limit of containers 2Mi. "


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def writing(path, mebibytes):
    return f"dd if=/dev/zero of={path} bs=1M count={mebibytes}; sleep 3600"


def limited(script, limit="2Mi", **fields):
    return container(script, resources={"limits": {"ephemeral-storage": limit}}, **fields)


def with_volume(name, main, **empty_dir):
    volumes = [{"name": "data", "emptyDir": empty_dir}]
    return pod(name, {**main, "volumeMounts": [mount("data")]}, volumes=volumes, terminationGracePeriodSeconds=600)


@given(
    with_volume("size-limit", container(writing("/data/file", 3)), sizeLimit="1Mi"),
    with_volume("volume", limited(writing("/data/file", 3))),
    pod("layer", limited(writing("/file", 3))),
    pod("log", limited("seq 100000; sleep 3600")),
    pod("one-of-two", limited(writing("/file", 3)), limited(IDLE, "100Mi", name="other")),
)
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("size-limit", 'Usage of EmptyDir volume "data" exceeds the limit "1Mi". '),
        ("volume", POD_LIMIT),
        ("layer", POD_LIMIT),
        ("log", POD_LIMIT),
        ("one-of-two", 'Container main exceeded its local ephemeral storage limit "2Mi". '),
    ],
)
def test_a_pod_over_a_limit_fails_without_its_grace_period(pods, name, message):
    status = pods.phase(name, "Failed")

    assert (status["reason"], status["message"]) == ("Evicted", message)
    assert conditions(status)["Ready"]["reason"] == "PodFailed"
    assert "DisruptionTarget" not in conditions(status)
    assert pods.ended(name)["exitCode"] == 137
    assert pods.event(name, "Evicted").strip() == message.strip()
    assert pods.event(name, "Killing", "Stopping container main")


@given(
    with_volume("within", limited(writing("/data/file", 1)), sizeLimit="2Mi"),
    with_volume("in-memory", limited(writing("/data/file", 3)), medium="Memory"),
)
def test_a_pod_within_its_limits_stays_and_memory_does_not_count(pods):
    for name in ("within", "in-memory"):
        pods.ready(name)
    pods.kubectl.apply(pod("later", limited(writing("/file", 3))))
    pods.phase("later", "Failed")

    for name in ("within", "in-memory"):
        assert pods.status(name)["phase"] == "Running"
