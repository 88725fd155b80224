"""The API server's /metrics, as Kubernetes' dashboards read it."""

from prometheus_client.parser import text_string_to_metric_families

from minikube.client.loop import Loop
from minikube.client.wire import PATCH_TYPES

MAPS = "/api/v1/namespaces/default/configmaps"


async def samples(http, name, **labels):
    families = text_string_to_metric_families((await http.get("/metrics")).text)
    return [s for family in families for s in family.samples if s.name == name and labels.items() <= s.labels.items()]


async def test_requests_are_counted_under_kubernetes_verbs_and_scopes(http):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    await http.post(MAPS, json=body)
    await http.patch(f"{MAPS}/a?fieldManager=me", json=body, headers={"Content-Type": PATCH_TYPES["apply"]})
    for path in (MAPS, "/api/v1/configmaps", f"{MAPS}/b"):
        await http.get(path)

    counted = await samples(http, "apiserver_request_total", resource="configmaps", version="v1")

    assert {(each.labels["verb"], each.labels["scope"], each.labels["code"], each.value) for each in counted} == {
        ("POST", "resource", "201", 1),
        ("APPLY", "resource", "200", 1),
        ("LIST", "namespace", "200", 1),
        ("LIST", "cluster", "200", 1),
        ("GET", "resource", "404", 1),
    }
    buckets = await samples(http, "apiserver_request_sli_duration_seconds_bucket", verb="POST", resource="configmaps")
    by_bound = {each.labels["le"]: each.value for each in buckets}
    assert {"0.05", "1", "5"} < by_bound.keys() and by_bound["30"] == by_bound["+Inf"] == 1


async def test_a_caller_cannot_make_new_series(http):
    for number in range(3):
        await http.get(f"/apis/made-up-{number}/v1/things")
        await http.get(f"/made-up-{number}")

    assert "made-up" not in (await http.get("/metrics")).text


async def test_a_work_queue_reports_its_adds_depth_and_waits(http):
    queue = Loop("measured", None).queue
    for key in "abca":
        queue.add(key)
    await queue.take()

    for name, value in (("adds_total", 3), ("depth", 2), ("queue_duration_seconds_count", 1)):
        families = text_string_to_metric_families((await http.get("/metrics")).text)
        found = (each for family in families for each in family.samples if each.labels.get("name") == "measured")
        assert {each.name: each.value for each in found}[f"workqueue_{name}"] == value
