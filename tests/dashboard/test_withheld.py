"""An object's YAML shows no value of a Secret or a variable, wherever it hides."""

import base64
import json

import pytest

from minikube.api.meta import clone
from minikube.api.resources import SECRETS
from minikube.api.well_known import LAST_APPLIED
from minikube.dashboard.withheld import WITHHELD, withheld
from tests.dashboard.streams import PASSWORD, reading
from tests.support.pods import container, pod, thing
from tests.support.widgets import definition_of

ENV = [{"name": "KEY", "value": PASSWORD}]
POD = pod("p", container(env=ENV), initContainers=[container(env=ENV)], ephemeralContainers=[container(env=ENV)])
SECRET = thing("Secret", "s", data={"key": PASSWORD})


def annotated(obj, name, value):
    return {**obj, "metadata": {"name": "x", "annotations": {name: value}}}


def custom(**spec):
    return thing("Widget", "w", apiVersion="example.com/v1", spec=spec)


@pytest.mark.parametrize(
    "obj",
    [
        POD,
        SECRET,
        thing("ConfigMap", "c", data={"KEY": PASSWORD}, binaryData={"B": PASSWORD}),
        thing("CronJob", "c", spec={"jobTemplate": {"spec": {"template": POD}}}),
        thing("ControllerRevision", "r", data={"spec": {"template": POD}}),
        pod("p", container(livenessProbe={"httpGet": {"httpHeaders": [{"name": "Authorization", "value": PASSWORD}]}})),
        annotated(POD, LAST_APPLIED, json.dumps(POD)),
        annotated(SECRET, "example.com/note", PASSWORD),
        annotated(custom(), "objectset.rio.cattle.io/applied", PASSWORD),
        annotated(custom(), "example.com/copy", json.dumps(POD)),
        annotated(custom(), "example.com/copy", json.dumps({"copy": json.dumps(SECRET)})),
        custom(template=annotated(POD, LAST_APPLIED, PASSWORD)),
        custom(resources=[SECRET]),
        custom(target={"template": {"data": {"key": PASSWORD}, "stringData": {"key": PASSWORD}}}),
        custom(env={"KEY": PASSWORD}, extraEnv=[f"KEY={PASSWORD}"], environment=f"KEY={PASSWORD}"),
        custom(envs=[{"key": "KEY", "literal": PASSWORD}], variables={"KEY": {"value": PASSWORD}}),
        custom(values=f"env:\n  KEY: {PASSWORD}\n", more=f"extraEnvVars:\n- name: A\n  value: {PASSWORD}"),
        custom(patches=[{"op": "add", "path": "/spec/containers/0/env/0/value", "value": PASSWORD}]),
        custom(adminPassword=PASSWORD, auth={"api_key": PASSWORD}, url=f"postgres://me:{PASSWORD}@db/x"),
    ],
)
def test_no_value_shows_and_the_object_is_left_as_it_was(obj):
    before = clone(obj)

    shown = json.dumps(withheld(obj))

    assert PASSWORD not in shown and WITHHELD in shown
    assert obj == before


def test_names_references_and_all_else_still_show():
    reference = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
    main = container(env=[reference], envFrom=[{"secretRef": {"name": "db"}}])
    spec = {"volumes": [{"name": "v", "secret": {"secretName": "db"}}], "automountServiceAccountToken": False}
    healthy = pod("p", main, metadata={"labels": {"env": "prod"}, "annotations": {"environment": "prod"}}, **spec)
    definition = definition_of("Widget", "example.com")
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"env": {"type": "array"}}

    assert [withheld(healthy), withheld(definition)] == [healthy, definition]
    assert withheld(POD)["spec"]["containers"][0]["env"] == [{"name": "KEY", "value": WITHHELD}]


async def test_the_yaml_of_a_secret_has_only_its_keys(api, http):
    secret = thing("Secret", "db", stringData={"key": PASSWORD})
    metadata = {"name": "db", "namespace": "default", "annotations": {LAST_APPLIED: json.dumps(secret)}}
    await api.create(SECRETS, {**secret, "metadata": metadata})

    text = (await reading(http, "detail", "yaml", kind="Secret", namespace="default", name="db", yaml=True))["text"]

    assert "data:\n  key: (withheld)\n" in text and base64.b64encode(PASSWORD.encode()).decode() not in text
