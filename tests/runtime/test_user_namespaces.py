"""What a pod's user namespace means for the machine. tests/parity has what the pod sees."""

import os
from pathlib import Path

import pytest

from minikube.runtime import id_ranges
from minikube.runtime.errors import StartError
from minikube.runtime.spec import IDS_PER_POD, Mount, Security


@pytest.fixture
async def root(pods):
    first = pods.runtime.reserve_ids("pod")
    await pods.sandbox(first_host_id=first)
    return first


async def test_the_machine_sees_an_unprivileged_process_and_a_volume_keeps_plain_ids(pods, root, tmp_path):
    script = "touch /v/a /v/b; chown 7:8 /v/b; echo done; sleep 60"
    running = await pods.start(script, mounts=[Mount(str(tmp_path), "/v")])
    await pods.printed(running, "done")

    assert f"Uid:\t{root}\t{root}\t{root}\t{root}\n" in Path(f"/proc/{running.pid}/status").read_text()
    assert [os.stat(tmp_path / name)[4:6] for name in "ab"] == [(0, 0), (7, 8)]
    assert await pods.exec(running, "stat -Lc %u $(tty)", tty=True) == "0"


async def test_the_host_image_is_mapped_too(pods, root):
    assert await pods.output("touch /usr/new; stat -c %u /usr/bin /usr/new", image="host") == "0\n0"


async def test_what_cannot_be_mapped_stops_the_container_and_is_named(pods, root):
    unmappable = await pods.exit("true", mounts=[Mount("/sys/kernel", "/v")])
    outside = await pods.exit("true", security=Security(user="70000"))

    assert "needs an id-mapped mount of /sys/kernel: its file system" in unmappable.message
    assert "cannot run as user 70000" in outside.message and "65535" in outside.message


async def test_nodes_share_the_ranges_and_a_pod_keeps_its_own_until_it_is_removed(machine, runtime, monkeypatch):
    monkeypatch.setattr(id_ranges, "available_ids", lambda: range(IDS_PER_POD, 3 * IDS_PER_POD))
    other = await machine.start_node("node-2")

    first, second = runtime.reserve_ids("a"), other.reserve_ids("b")
    await machine.stop_node("node-2")

    assert {first, second} == {IDS_PER_POD, 2 * IDS_PER_POD}
    with pytest.raises(StartError, match="too few subordinate ids: there are enough for 2"):
        runtime.reserve_ids("c")
    assert (await machine.start_node("node-2")).reserve_ids("b") == second
    await runtime.remove_sandbox("a")
    assert runtime.reserve_ids("c") == first
