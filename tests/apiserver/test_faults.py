"""Whatever goes wrong in the server, the client gets a response or a closed connection, and the log says why."""

import asyncio

import httpx
import pytest

from minikube.api.resources import CONFIG_MAPS
from minikube.apiserver.http import app, rendering, resources

URL = CONFIG_MAPS.path("default")
WEBSOCKET = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\n"


@pytest.fixture
def logged(caplog):
    """The errors so far, which then no longer fail the test."""

    def take():
        text = caplog.text
        caplog.clear()
        return text

    return take


@pytest.fixture
async def config_map(api):
    await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}})


def broken(*_):
    raise ZeroDivisionError("on purpose")


@pytest.mark.parametrize(("url", "method"), [(f"{URL}/a", "one"), (URL, "_item")])
async def test_a_fault_before_the_response_begins_is_a_status(http, config_map, monkeypatch, logged, url, method):
    monkeypatch.setattr(rendering.Renderer, method, broken)

    reply = await http.get(url, headers={"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"})

    assert (reply.status_code, reply.json()["reason"]) == (500, "InternalError")
    assert logged().count("ZeroDivisionError: on purpose") == 1


async def test_a_fault_in_a_fastapi_route_is_a_status(http, server, logged):
    server.registry.settings.readiness["broken"] = broken

    reply = await http.get("/readyz")

    assert (reply.status_code, reply.json()["reason"]) == (500, "InternalError")
    assert logged().count("ZeroDivisionError: on purpose") == 1


async def test_a_fault_in_a_watch_cuts_it_short(http, config_map, monkeypatch, logged):
    monkeypatch.setattr(rendering.Renderer, "encode", broken)

    with pytest.raises(httpx.TransportError) as caught:
        await http.get(f"{URL}?watch=1")

    assert caught.type is not httpx.ReadTimeout
    assert "on purpose" in logged()


async def test_a_fault_in_a_websocket_ends_it_without_a_normal_close(sockets, config_map, monkeypatch, logged):
    monkeypatch.setattr(rendering.Renderer, "encode", broken)
    reader, _ = await sockets.raw(f"GET {URL}?watch=1 HTTP/1.1\r\nHost: a\r\n{WEBSOCKET}\r\n".encode())

    head, _, frames = (await reader.read()).partition(b"\r\n\r\n")

    assert (head[:12], frames) == (b"HTTP/1.1 101", b"")
    assert "on purpose" in logged()


async def test_a_handler_that_awaits_something_cancelled_closes_the_connection(http, monkeypatch, logged):
    cancelled = asyncio.Future()
    cancelled.cancel()
    monkeypatch.setattr(resources, "handle", lambda *_: cancelled)

    with pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
        await http.get(URL)

    assert "CancelledError" in logged()


async def test_a_handler_that_hangs_times_out(http, monkeypatch, logged):
    monkeypatch.setattr(app, "REQUEST_SECONDS", 0.01)
    monkeypatch.setattr(resources, "handle", lambda *_: asyncio.Future())

    reply = await http.get(URL)

    assert (reply.status_code, reply.json()["reason"]) == (504, "Timeout")
    assert "timed out" in logged()
