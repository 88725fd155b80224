"""POST /apply."""

import pytest

from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS

EVERYTHING_AT_ONCE = """
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: shop}
spec: {size: 2}
---
apiVersion: v1
kind: Pod
metadata: {name: till, namespace: shop}
spec: {serviceAccountName: clerk, containers: [{name: main, image: host}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: clerk, namespace: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: till, namespace: shop}, spec: {type: NodePort, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}
"""


def config_map(name, data="{}"):
    return f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {data}}}\n---\n"


async def test_objects_may_come_before_what_they_need_and_a_second_apply_changes_nothing(http, store):
    first = await http.post("/apply", content=EVERYTHING_AT_ONCE)
    revision = store.revision
    second = await http.post("/apply", content=EVERYTHING_AT_ONCE)

    assert first.text.splitlines() == [
        "widget.example.com/first created",
        "pod/till created",
        "serviceaccount/clerk created",
        "service/till created",
        "namespace/shop created",
        "customresourcedefinition.apiextensions.k8s.io/widgets.example.com created",
    ]
    assert (second.text, store.revision) == (first.text.replace("created", "unchanged"), revision)


async def test_a_dry_run_reports_the_same_and_writes_nothing(http, store):
    revision = store.revision

    reply = await http.post("/apply?dryRun=All", content=EVERYTHING_AT_ONCE, headers={"Accept": "application/json"})

    results = reply.json()["results"]
    assert ({result["result"] for result in results}, store.revision) == ({"created"}, revision)
    assert results[1]["object"]["spec"]["restartPolicy"] == "Always"


async def test_every_bad_object_is_named_and_nothing_is_written(http, store):
    revision = store.revision
    body = config_map("fine") + config_map("Bad_Name") + EVERYTHING_AT_ONCE.replace("size: 2", "size: big")

    reply = await http.post("/apply", content=body)

    first, second, last = reply.json()["message"].splitlines()
    assert first.startswith('object 2 (ConfigMap "Bad_Name"): ') and "metadata.name" in first
    assert second.startswith('object 3 (Widget "first"): ') and "spec.size" in second
    assert (reply.status_code, last, store.revision) == (422, "nothing was written", revision)


async def test_a_field_that_leaves_the_file_goes_and_one_that_others_added_stays(http, api):
    await http.post("/apply?namespace=kube-public", content=config_map("a", "{kept: a, dropped: b}"))
    await api.patch(CONFIG_MAPS, Key("kube-public", "a"), {"data": {"theirs": "c"}})

    reply = await http.post("/apply?namespace=kube-public", content=config_map("a", "{kept: z}"))

    assert reply.text == "configmap/a configured\n"
    assert (await api.get(CONFIG_MAPS, Key("kube-public", "a")))["data"] == {"kept": "z", "theirs": "c"}


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("", 400, "--data-binary"),
        ("a: b\n c: [", 400, "line 2"),
        ("metadata: {name: a}", 400, "kind"),
        ("{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: a}}", 400, "use apiVersion apps/v1"),
        ("{apiVersion: v1, kind: ConfigMap}", 400, "metadata.name is required"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}", 400, 'unknown field "dta"'),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: gone}}", 404, '"gone" not found'),
    ],
)
async def test_bad_files_are_explained(http, body, code, words):
    reply = await http.post("/apply", content=body)

    assert reply.status_code == code and words in reply.json()["message"]


@pytest.mark.parametrize("media_type", ["application/yaml", "application/json"])
async def test_several_documents_at_one_resource_are_pointed_to_apply(http, media_type):
    one = '{"metadata": {"name": "a"}}\n'
    body = f"{one}---\n{one}" if media_type == "application/yaml" else one * 2

    reply = await http.post(CONFIG_MAPS.path("default"), content=body, headers={"Content-Type": media_type})

    assert reply.status_code == 400 and "/apply" in reply.json()["message"]
