"""Kinds that no controller acts on: ConfigMaps, Secrets, PodTemplates and Leases."""

import pytest

from tests.support.conformance import conformance
from tests.support.operations import operations
from tests.support.pods import container
from tests.support.rest import named


@conformance("ConfigMap lifecycle")
def test_config_maps_support_every_operation(rest):
    with operations(rest, "v1", "configmaps") as config_maps:
        changes = {"patch": {"data": {"a": "patched"}}, "update": {"data": {"b": "updated"}}}
        config_maps.exercise({"data": {"a": "1"}}, {"data": {"a": "2"}}, how="strategic", **changes)


@conformance("Secret patching")
def test_secrets_support_every_operation(rest):
    with operations(rest, "v1", "secrets") as secrets:
        assert secrets.list(everywhere=True) == {}
        changes = {"patch": {"data": {"a": "Mw=="}}, "update": {"data": {"b": "NA=="}}}
        secrets.exercise({"data": {"a": "MQ=="}}, {"data": {"a": "Mg=="}}, how="strategic", **changes)
        assert secrets.list(everywhere=True) == {}


@pytest.mark.parametrize(
    "resource",
    [
        pytest.param("configmaps", marks=conformance("ConfigMap, with empty-key")),
        pytest.param("secrets", marks=conformance("Secrets, with empty-key")),
    ],
)
def test_a_key_cannot_be_empty(rest, resource):
    (cause,) = rest.post(resource, named("keyless", data={"": "MQ=="}), 422)["details"]["causes"]

    assert cause["field"] == "data[]"
    assert cause["message"].startswith('Invalid value: "": a valid config key must consist of')
    rest.get(f"{resource}/keyless", 404)


@conformance("PodTemplate lifecycle")
@conformance("PodTemplate, replace")
@conformance("PodTemplate, delete a collection")
def test_pod_templates_support_every_operation(rest):
    body = {"template": {"spec": {"containers": [container()]}}}
    patch = {"template": {"spec": {"containers": [{"name": "main", "image": "busybox:latest"}]}}}
    update = {"metadata": {"annotations": {"replaced": "yes"}}}

    with operations(rest, "v1", "podtemplates") as templates:
        templates.exercise(body, body, body, patch=patch, update=update, how="strategic")


def lease(holder, seconds):
    times = {"acquireTime": f"2020-01-01T00:00:{seconds}.000002Z", "renewTime": f"2020-01-01T00:01:{seconds}.000000Z"}
    return {"spec": {"holderIdentity": holder, "leaseDurationSeconds": seconds, "leaseTransitions": 0, **times}}


@conformance("lease API should be available")
def test_leases_support_every_operation_and_keep_their_microseconds(rest):
    with operations(rest, "coordination.k8s.io/v1", "leases") as leases:
        rest.post(leases.path(), named("unlabelled", **lease("a", 10)))

        leases.exercise(lease("b", 20), lease("c", 30), patch=lease("d", 40), update=lease("e", 50), how="strategic")

        (left,) = rest.get(leases.path())["items"]
        assert (left["metadata"]["name"], left["spec"]) == ("unlabelled", lease("a", 10)["spec"])
        leases.delete("unlabelled")
