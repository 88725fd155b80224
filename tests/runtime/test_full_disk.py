import pytest

from tests.support.disks import small_disk


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path, "1m") as disk:
        yield disk


@pytest.fixture
def machine_folder(disk, tmp_path):
    return tmp_path / "runtime"


async def test_a_full_disk_loses_log_lines_but_no_container_or_exit_code(machine, pods, disk):
    container = await pods.start("echo up; read go; seq 50000; exit 3", stdin=True)
    await pods.printed(container, "up")
    disk.fill()

    session = await pods.runtime.attach(container.id, stdin=True)
    await session.write(b"\n")
    output = b"".join([data async for _, data in session.output()])
    await session.close()
    await machine.detach()
    adopted = await machine.start_node("node-1")

    assert output.count(b"\n") == 50000
    assert adopted.containers("pod")[container.id].exit.code == 3
    await adopted.remove_sandbox("pod")
    await machine.detach()
    assert (await machine.start_node("node-1")).sandboxes() == {}
