"""The operations on kinds that configure the API server, and on Events."""

import pytest

from minikube.cluster import certificates
from tests.support.conformance import conformance
from tests.support.operations import PATCHED, UPDATED, condition, holds, operations, unique
from tests.support.policies import GROUP, binding, policy
from tests.support.rest import named, names
from tests.support.webhooks import encoded

FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"
MOMENT = "2020-01-02T03:04:05.000006Z"
STATUSES = {"status": PATCHED, "updated_status": UPDATED}


@conformance("Priority and Fairness FlowSchema API")
def test_flow_schemas_support_every_operation(rest):
    rule = {
        "subjects": [{"kind": "User", "user": {"name": unique("nobody")}}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    }
    spec = {"matchingPrecedence": 10000, "priorityLevelConfiguration": {"name": "global-default"}, "rules": [rule]}
    patch, update = ({"spec": {"matchingPrecedence": number}} for number in (9999, 9000))

    with operations(rest, FLOW_CONTROL, "flowschemas") as steps:
        steps.exercise(*[{"spec": spec}] * 3, patch=patch, update=update, **STATUSES)


@conformance("Priority and Fairness PriorityLevelConfiguration API")
def test_priority_levels_support_every_operation(rest):
    spec = {"type": "Limited", "limited": {"nominalConcurrencyShares": 2, "limitResponse": {"type": "Reject"}}}
    patch, update = ({"spec": {"limited": {"nominalConcurrencyShares": number}}} for number in (4, 6))

    with operations(rest, FLOW_CONTROL, "prioritylevelconfigurations") as steps:
        steps.exercise(*[{"spec": spec}] * 3, patch=patch, update=update, **STATUSES)


@conformance("ValidatingAdmissionPolicy API")
def test_admission_policies_support_every_operation(rest):
    patch, update = ({"spec": {"failurePolicy": each}} for each in ("Ignore", "Fail"))

    with operations(rest, GROUP, "validatingadmissionpolicies") as steps:
        steps.exercise(*(policy(unique("a"), "true") for _ in range(3)), patch=patch, update=update, **STATUSES)


@conformance("ValidatingadmissionPolicyBinding API")
def test_policy_bindings_support_every_operation(rest):
    patch, update = ({"spec": {"validationActions": [each]}} for each in ("Warn", "Deny"))

    with operations(rest, GROUP, "validatingadmissionpolicybindings") as steps:
        steps.exercise(*(binding(unique("a")) for _ in range(3)), patch=patch, update=update)


@pytest.fixture
def spec(rest):
    """Of a CertificateSigningRequest."""
    pem = certificates.signing_request(certificates.Subject("example.com"), certificates.new_key())
    return {
        "request": encoded(pem),
        "signerName": f"example.com/{rest.namespace}",
        "expirationSeconds": 3600,
        "usages": ["digital signature", "key encipherment", "server auth"],
    }


@conformance("CertificateSigningRequest API")
def test_signing_requests_are_approved_and_given_a_certificate_through_subresources(rest, spec, webhook_server):
    with operations(rest, "certificates.k8s.io/v1", "certificatesigningrequests") as steps:
        steps.exercise(*[{"spec": spec}] * 3)
        steps.discover("approval", "status")
        name = steps.create({"spec": spec})["metadata"]["name"]
        assert list(steps.list(fieldSelector=f"spec.signerName={spec['signerName']}")) == [name]
        assert holds(steps.get(name, "approval"), {"kind": "CertificateSigningRequest", "spec": spec})

        noted = {"metadata": {"annotations": {"noted": "yes"}}}
        conditions = [condition(type_) for type_ in ("Seen", "Approved", "Checked")]
        steps.patch(name, noted | {"status": {"conditions": conditions[:1]}}, "approval")
        steps.update(name, {"status": {"conditions": conditions[:2]}}, "approval")
        patched = steps.exercise_status(name, {"certificate": webhook_server.ca_bundle}, {"conditions": conditions})

        assert patched["metadata"]["annotations"] == {"noted": "yes", "patched-status": "true"}
        assert [each["type"] for each in steps.get(name)["status"]["conditions"]] == ["Seen", "Approved", "Checked"]


def test_a_signer_can_neither_add_nor_remove_nor_reword_a_decision(rest, spec):
    def write(part, *conditions, code=200):
        return rest.patch(steps.path(name, part), {"status": {"conditions": conditions}}, code=code)

    approved, failed = ({"type": type_, "status": "True"} for type_ in ("Approved", "Failed"))
    with operations(rest, "certificates.k8s.io/v1", "certificatesigningrequests") as steps:
        name = steps.create({"spec": spec})["metadata"]["name"]

        assert 'may not add a condition of type "Approved"' in write("status", approved, code=422)["message"]
        write("approval", condition("Approved"))
        (decision,) = write("approval", approved)["status"]["conditions"]
        assert decision["lastTransitionTime"] == condition("Approved")["lastTransitionTime"]
        assert 'may not remove a condition of type "Approved"' in write("status", failed, code=422)["message"]
        failure, kept = write("status", failed, approved | {"reason": "Mine"})["status"]["conditions"]
        assert (kept, failure.keys() - failed.keys()) == (decision, {"lastUpdateTime", "lastTransitionTime"})


@conformance("Event, manage lifecycle of an Event")
@conformance("Event, delete a collection")
def test_core_events_support_every_operation(rest):
    event = {"involvedObject": {"namespace": rest.namespace}, "message": "Hi", "reason": "Test", "type": "Normal"}
    series = {"series": {"count": 100, "lastObservedTime": MOMENT}}

    with operations(rest, "v1", "events") as steps:
        steps.exercise(*[event | {"count": 1}] * 4, patch={"message": "Bye"}, update=series, how="strategic")


@pytest.fixture
def event(rest):
    return {
        "regarding": {"namespace": rest.namespace},
        "eventTime": MOMENT,
        "note": "Hi",
        "action": "Do",
        "reason": "Test",
        "type": "Normal",
        "reportingController": rest.namespace,
        "reportingInstance": "one",
    }


@conformance("New Event resource lifecycle, testing a list of events")
@conformance("New Event resource lifecycle, testing a single event")
def test_new_events_support_every_operation(rest, event):
    patch, update = ({"series": {"count": count, "lastObservedTime": MOMENT}} for count in (2, 100))

    with operations(rest, "events.k8s.io/v1", "events") as steps:
        steps.exercise(*[event] * 4, patch=patch, update=update, how="strategic")


@conformance("New Event resource lifecycle, testing a single event")
def test_a_new_event_is_found_by_its_reporter_and_only_its_series_changes(rest, event):
    path, series = "events.k8s.io/v1:events", {"series": {"count": 2, "lastObservedTime": MOMENT}}
    made = rest.post(path, named("reported", **event))

    assert names(rest.get("events", fieldSelector=f"source={rest.namespace}")) == ["reported"]
    assert names(rest.get(path, fieldSelector=f"reportingController={rest.namespace}")) == ["reported"]
    assert rest.patch(f"{path}/reported", series, "strategic") | {"metadata": {}} == made | series | {"metadata": {}}
    assert "message: Invalid value" in rest.patch(f"{path}/reported", {"note": "Bye"}, code=422)["message"]
    rest.delete(f"{path}/reported")
