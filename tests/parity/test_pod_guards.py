"""A pod that asks for confinement which its node cannot give does not start.

On Kubernetes these need a node without AppArmor or gVisor.
"""

import json
import uuid

import pytest

from tests.support.pods import Given, container, job, mount, pod, thing

given = Given()
ANNOTATION = "container.apparmor.security.beta.kubernetes.io/main"
LOCALHOST = {"type": "Localhost", "localhostProfile": "absent"}
DEFAULT, UNCONFINED = {"type": "RuntimeDefault"}, {"type": "Unconfined"}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def apparmor(profile):
    return {"securityContext": {"appArmorProfile": profile}}


def seccomp(profile, **more):
    return {"securityContext": {"seccompProfile": profile, **more}}


WITH_APPARMOR = {
    "apparmor-pod": pod("apparmor-pod", container(**apparmor(UNCONFINED)), **apparmor(DEFAULT)),
    "apparmor-container": pod("apparmor-container", container(**apparmor(LOCALHOST))),
    "apparmor-init": pod("apparmor-init", initContainers=[container(name="init", **apparmor(DEFAULT))]),
    "apparmor-annotated": pod("apparmor-annotated", metadata={"annotations": {ANNOTATION: "runtime/default"}}),
    "apparmor-blank": pod("apparmor-blank", metadata={"annotations": {ANNOTATION: ""}}),
}


@given(*WITH_APPARMOR.values())
@pytest.mark.parametrize("name", WITH_APPARMOR)
def test_a_pod_with_an_apparmor_profile_is_rejected(pods, name):
    status = pods.phase(name, "Failed")

    assert status["reason"] == "AppArmor" and "containerStatuses" not in status
    assert status["message"].startswith("Pod was rejected: Cannot enforce AppArmor: AppArmor is not enabled")
    assert pods.event(name, "AppArmor", "Cannot enforce AppArmor")


@given(
    pod("seccomp-pod", **seccomp(LOCALHOST)),
    pod("seccomp-container", container(**seccomp(LOCALHOST)), **seccomp(DEFAULT)),
    pod("seccomp-init", container(name="app"), initContainers=[container(**seccomp(LOCALHOST))]),
)
@pytest.mark.parametrize("name", ["seccomp-pod", "seccomp-container", "seccomp-init"])
def test_a_container_whose_seccomp_profile_cannot_be_loaded_is_not_created(pods, name):
    assert "cannot load seccomp profile" in pods.waiting(name, "CreateContainerError")["message"]
    assert pods.event(name, "Failed", "cannot load seccomp profile")
    assert pods.status(name)["phase"] == "Pending"


@given(
    job("unconfined", "echo ran", metadata={"annotations": {ANNOTATION: "unconfined"}}, spec=apparmor(UNCONFINED)),
    job("overridden", "echo ran", spec=seccomp(LOCALHOST), **seccomp(DEFAULT)),
    job("exempt", "echo ran", **seccomp(LOCALHOST, privileged=True)),
)
@pytest.mark.parametrize("name", ["unconfined", "overridden", "exempt"])
def test_a_profile_that_does_not_apply_stops_nothing(pods, name):
    assert pods.output(name) == ["ran"]


@given(pod("debugged"))
def test_an_ephemeral_container_is_refused_alone(pods):
    added = [container(name="apparmor", **apparmor(DEFAULT)), container(name="seccomp", **seccomp(LOCALHOST))]
    patch = json.dumps({"spec": {"ephemeralContainers": added}})
    pods.ready("debugged")

    pods.kubectl("patch", "pod", "debugged", "--subresource=ephemeralcontainers", "-p", patch)

    def refused(status):
        return status["state"]["waiting"]["reason"] == "CreateContainerError"

    for name in ("apparmor", "seccomp"):
        assert name in pods.container("debugged", refused, called=name)["state"]["waiting"]["message"]
    assert pods.ready("debugged")


def test_only_a_runtime_class_whose_handler_exists_gets_a_sandbox(pods):
    names = {handler: f"{handler}-{uuid.uuid4()}" for handler in ("runsc", "runc")}
    try:
        for handler, name in names.items():
            pods.kubectl.apply(
                thing("RuntimeClass", name, apiVersion="node.k8s.io/v1", handler=handler),
                job(handler, "echo ran", spec={"runtimeClassName": name}),
            )

        assert pods.event("runsc", "FailedCreatePodSandBox", 'no runtime for "runsc" is configured')
        assert pods.waiting("runsc", "ContainerCreating") and "podIP" not in pods.status("runsc")
        assert pods.output("runc") == ["ran"]
    finally:
        pods.kubectl("delete", "runtimeclass", "--ignore-not-found", *names.values())


OVER = {"over-root": "/", "over-proc": "/proc", "in-proc": "/proc/sys"}
EMPTY = {"volumes": [{"name": "v", "emptyDir": {}}]}


@given(*(job(name, "true", volumeMounts=[mount("v", path)], spec=EMPTY) for name, path in OVER.items()))
@pytest.mark.parametrize("name", OVER)
def test_a_volume_cannot_cover_the_root_or_proc(pods, name):
    assert pods.ended(name)["reason"] == "StartError"


@given(job("prefixed", "grep CapEff /proc/self/status", securityContext={"capabilities": {"add": ["CAP_NET_ADMIN"]}}))
def test_a_capability_with_its_prefix_is_not_added(pods):
    assert pods.output("prefixed") == ["CapEff:\t00000000a80425fb"]
