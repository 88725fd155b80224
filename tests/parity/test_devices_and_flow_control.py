"""The kinds of resource.k8s.io and flowcontrol.apiserver.k8s.io, which mkube only stores."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.waiting import until

SAMPLES = {
    each["kind"]: each for each in yaml.safe_load_all((Path(__file__).parent / "manifests/cluster.yaml").read_text())
}


def tried(kubectl, kind, spec=(), output="json"):
    sample = {**SAMPLES[kind], "spec": SAMPLES[kind]["spec"] | dict(spec)}
    return kubectl("create", "-f", "-", "--dry-run=server", "-o", output, input=json.dumps(sample), check=False)


def request(**exactly):
    return {"devices": {"requests": [{"name": "main", "exactly": {"deviceClassName": "gpu", **exactly}}]}}


def test_defaults_are_filled_in_and_fields_behind_gates_dropped(module_kubectl):
    def spec_of(kind, spec=()):
        return json.loads(tried(module_kubectl, kind, spec).stdout)["spec"]

    claim = spec_of("ResourceClaim", request(capacity={"requests": {"memory": "1Gi"}}))
    limited = spec_of("PriorityLevelConfiguration")["limited"]

    assert claim == request(allocationMode="ExactCount", count=1)
    assert (limited["nominalConcurrencyShares"], limited["limitResponse"]["queuing"]["queueLengthLimit"]) == (30, 50)
    assert spec_of("FlowSchema")["matchingPrecedence"] == 1000


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("FlowSchema", {"matchingPrecedence": 1}, "only the schema named 'exempt' may have matchingPrecedence 1"),
        ("PriorityLevelConfiguration", {"type": "Exempt"}, "must be 'Exempt' if and only if `name` is 'exempt'"),
        ("DeviceClass", {"selectors": [{}]}, "spec.selectors[0].cel: Required value"),
        ("ResourceClaim", request(count=-1), "exactly.count: Invalid value: -1: must be greater than zero"),
        ("ResourceClaim", request(adminAccess=True), "requests[0].adminAccess: Forbidden: admin access to devices"),
        ("ResourceClaimTemplate", {"spec": request(adminAccess=True)}, "adminAccess: Forbidden: admin access"),
        ("ResourceSlice", {"allNodes": True}, "is required, but multiple fields are set"),
    ],
)
def test_an_invalid_object_is_refused(module_kubectl, kind, spec, message):
    assert message in tried(module_kubectl, kind, spec).stderr


@pytest.mark.parametrize(
    ("expression", "is_too_complex"),
    [
        ("device.attributes['a'].model.matches('^x') && device.driver.contains('y')", False),
        ("cel.bind(own, device.attributes['a'], own.model == own.series)", False),
        ("device.attributes.all(a, device.attributes.all(b, device.attributes.all(c, a == c)))", False),
        ("device.capacity.all(a, device.capacity.all(b, device.capacity.all(c, device.capacity.all(d, true))))", True),
    ],
)
def test_a_selector_is_refused_by_its_estimated_cost(module_kubectl, expression, is_too_complex):
    answer = tried(module_kubectl, "DeviceClass", {"selectors": [{"cel": {"expression": expression}}]})

    assert answer.returncode == is_too_complex
    assert ("Forbidden: too complex, exceeds cost limit" in answer.stderr) == is_too_complex


def test_a_claim_changes_only_in_its_status(kubectl):
    def patch(change, *flags):
        return kubectl("patch", "resourceclaim/gpus", "--type=merge", "-p", json.dumps(change), *flags, check=False)

    kubectl.apply(SAMPLES["ResourceClaim"])
    results = [{"request": "main", "driver": "gpu.example.com", "pool": "a", "device": "gpu-0"}]
    reserved = {"reservedFor": [{"resource": "pods", "name": "a", "uid": "1"}]}

    assert "field is immutable" in patch({"spec": {"devices": {"constraints": None}}}).stderr
    assert "`allocated` is not set" in patch({"status": reserved}, "--subresource=status").stderr
    assert kubectl("get", "resourceclaims").split()[:5] == ["NAME", "STATE", "AGE", "gpus", "pending"]
    assert not patch({"status": {"allocation": {"devices": {"results": results}}}}, "--subresource=status").returncode
    assert "allocated" in kubectl("get", "resourceclaims")


def test_slices_are_selected_by_driver(admin, namespace):
    driver = f"{namespace}.example.com"
    spec = {"driver": driver, "allNodes": True, "pool": {"name": "a", "generation": 1, "resourceSliceCount": 1}}
    admin.apply({**SAMPLES["ResourceSlice"], "metadata": {"name": namespace}, "spec": spec})
    try:
        listed = admin("get", "resourceslices", f"--field-selector=spec.driver={driver}").split()
        assert listed[:8] == ["NAME", "NODE", "DRIVER", "POOL", "AGE", namespace, driver, "a"]
        assert not admin.get("resourceslices", f"--field-selector=spec.driver={driver},spec.nodeName=a")["items"]
    finally:
        admin("delete", "resourceslice", namespace)


def test_a_pod_whose_claim_cannot_be_allocated_stays_pending(kubectl):
    selectors = [{"cel": {"expression": "false"}}]
    kubectl.apply({**SAMPLES["ResourceClaim"], "spec": request(selectors=selectors)})
    spec = {"containers": [{"name": "main", "image": "busybox"}]}
    spec["resourceClaims"] = [{"name": "gpus", "resourceClaimName": "gpus"}]
    kubectl.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trainer"}, "spec": spec})

    until(lambda: "Unschedulable" in kubectl("get", "pod/trainer", "-o=jsonpath={.status.conditions[*].reason}"))
    assert "nodeName" not in kubectl.get("pod/trainer")["spec"]
