"""WebSocket's control frames and limits, with wsproto's client on a watch."""

import json

import pytest
from wsproto import ConnectionType, WSConnection, events

from minikube.api.resources import CONFIG_MAPS
from minikube.serving import upgrade

WATCH = CONFIG_MAPS.path("default") + "?watch=1"


class Client:
    def __init__(self, frames, reader, writer):
        self.frames, self.reader, self.writer = frames, reader, writer

    def send(self, event):
        self.writer.write(self.frames.send(event))

    async def next(self):
        while (event := next(self.frames.events(), None)) is None:
            self.frames.receive_data(await self.reader.read(1 << 16) or None)
        return event


@pytest.fixture
async def client(sockets):
    frames = WSConnection(ConnectionType.CLIENT)
    client = Client(frames, *await sockets.raw(frames.send(events.Request("a", WATCH, subprotocols=["x", "y"]))))
    assert (await client.next()).subprotocol == "x"
    return client


async def test_events_are_text_pings_are_answered_and_a_close_is_confirmed(client, api):
    await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}})
    assert json.loads((await client.next()).data)["type"] == "ADDED"

    client.send(events.Ping(b"hi"))
    assert await client.next() == events.Pong(b"hi")

    client.send(events.CloseConnection(1000))
    assert ((await client.next()).code, await client.reader.read()) == (1000, b"")


async def test_a_message_past_the_limit_closes_it(client, monkeypatch):
    monkeypatch.setattr(upgrade, "WEBSOCKET_MESSAGE_BYTES", 10)

    for _ in range(2):
        client.send(events.BytesMessage(b"123456", message_finished=False))

    assert (await client.next()).code == 1009


async def test_a_malformed_frame_closes_it(client):
    client.writer.write(b"\x82\x01x")  # Not masked.

    assert (await client.next()).code == 1002


async def test_a_handshake_without_a_key_is_refused(http):
    reply = await http.get(WATCH, headers={"Connection": "Upgrade", "Upgrade": "websocket"})

    assert (reply.status_code, "Sec-WebSocket-Key" in reply.json()["message"]) == (400, True)
