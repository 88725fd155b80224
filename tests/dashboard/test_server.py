"""Who is let in, what the streams send, and that they leave nothing running."""

import asyncio

import httpx
import pytest

from minikube import diagnose
from minikube.api.errors import MkubeError
from minikube.api.resource import Key
from minikube.api.resources import DEPLOYMENTS, PODS
from tests.dashboard.streams import next_row, reading, updates_of
from tests.support.waiting import eventually
from tests.support.workloads import workload

SPEC = {"containers": [{"name": "main", "image": "busybox", "env": [{"name": "PASSWORD", "value": "hunter2"}]}]}


async def test_the_page_comes_with_a_strict_policy(http):
    page = await http.get("/")

    assert (page.status_code, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in page.headers["content-security-policy"]


@pytest.mark.parametrize("token", [{}, {"token": ""}, {"token": "0" * 48}, {"token": "é"}])
async def test_nothing_of_the_cluster_is_served_without_the_token(http, token):
    http.params = token

    for path in ("/", "/overview", "/detail", "/log"):
        refusal = await http.get(path)
        assert (refusal.status_code, "mkube dashboard" in refusal.text) == (401, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test:80"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
    ],
)
async def test_host_and_origin_are_checked_even_with_the_token(http, headers, status):
    assert (await http.get("/", headers=headers)).status_code == status


async def test_it_serves_only_its_own_files_and_changes_nothing(http):
    assert (await http.get("/static/%2e%2e/server.py")).status_code == 404
    assert (await http.post("/overview")).status_code == 405


async def test_the_overview_follows_changes_and_stops_when_the_visitor_leaves(api, http):
    await http.get("/")
    before = asyncio.all_tasks()

    async with http.stream("GET", "/overview") as response:
        updates = updates_of(response)
        await api.create(PODS, {"metadata": {"namespace": "default", "name": "web"}, "spec": SPEC})
        assert (await next_row(updates, "pods"))["status"] == "Pending"
        await api.delete(PODS, Key("default", "web"))
        while await next_row(updates, "pods") is not None:
            pass
        assert len(asyncio.all_tasks()) > len(before)

    await eventually(lambda: asyncio.all_tasks() <= before)


async def test_a_rollout_shows_how_far_it_is(api, http):
    labels = {"app": "web"}
    spec = {
        "replicas": 3,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": SPEC},
    }
    await api.create(DEPLOYMENTS, {"metadata": {"namespace": "default", "name": "web"}, "spec": spec})
    status = {"replicas": 4, "updatedReplicas": 2, "readyReplicas": 3}
    await api.patch(DEPLOYMENTS, Key("default", "web"), {"status": status}, subresource="status")

    async with http.stream("GET", "/overview") as response:
        assert (await next_row(updates_of(response), "workloads"))["status"] == "Rolling out: 2 of 3 updated"


@pytest.mark.parametrize(("kind", "error"), [("Pod", "not found"), ("Node", "not found"), ("Nope", "has no kind")])
async def test_the_details_of_what_does_not_exist(http, kind, error):
    query = http.params.merge({"kind": kind, "namespace": "default", "name": "absent"})

    async with http.stream("GET", "/detail", params=query) as response:
        assert error in await anext(each["about"]["error"] async for each in updates_of(response) if "about" in each)


async def test_a_fault_in_a_stream_closes_it_and_is_logged(http, monkeypatch, caplog):
    monkeypatch.setattr("minikube.dashboard.overview.Changes", lambda: 1 / 0)

    with pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
        await http.get("/overview")

    assert "ZeroDivisionError" in caplog.text


async def test_a_quiet_stream_has_a_pulse(http):
    async with http.stream("GET", "/overview") as response:
        assert await anext(each async for each in updates_of(response) if not each) == {}


async def test_a_diagnosis_that_fails_is_an_error_and_not_an_empty_list(http, monkeypatch):
    async def fail(*_, **__):
        raise MkubeError("etcd does not answer")

    monkeypatch.setattr("minikube.diagnose.why", fail)

    assert await reading(http, "overview", "diagnosis") == {"error": "etcd does not answer"}


async def test_it_has_every_finding_of_why_with_what_is_intended_and_what_could_not_be_checked(api, http, monkeypatch):
    idle = workload("Deployment", replicas=0)
    await api.create(DEPLOYMENTS, {**idle, "metadata": {"namespace": "default", "name": "web"}})

    async def inspect(topic, _query=None):
        users = [{"kind": "images", "name": "", "size": 2**30}]
        machine = {"is_server": True, "is_full": True, "nodes": [], "folder": "/state", "disk_users": users}
        return [{**machine, "error": "its images cannot be read"}] if topic == "machines" else []

    monkeypatch.setattr(api, "inspect", inspect)

    shown = (await reading(http, "overview", "diagnosis"))["findings"]

    kinds = {each["cause"]: (each["benign"], each["unchecked"]) for each in shown}
    assert kinds.keys() == {each.cause for each in await diagnose.why(api, benign=True)}
    assert (kinds["it is scaled to zero"], kinds["not everything could be checked"]) == ((True, False), (False, True))
    assert "is full" in shown[0]["cause"]
