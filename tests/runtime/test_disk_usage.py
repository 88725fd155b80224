import pytest

from minikube.runtime import linux


@pytest.fixture(params=["on disk", "on overlayfs, so that layers are in memory"])
def machine_folder(request, tmp_path):
    if request.param == "on disk":
        yield tmp_path / "runtime"
        return
    for name in ("lower", "upper", "work", "state"):
        (tmp_path / name).mkdir()
    options = f"lowerdir={tmp_path}/lower,upperdir={tmp_path}/upper,workdir={tmp_path}/work"
    linux.mount("overlay", str(tmp_path / "state"), "overlay", options=options)
    yield tmp_path / "state/runtime"
    linux.unmount(str(tmp_path / "state"))


async def test_it_is_the_writable_layer_and_the_log_of_a_running_container(pods):
    container = await pods.start("head -c 1048576 /dev/zero; echo; echo up; sleep 600")
    await pods.printed(container, "up")
    await pods.exec(container, "head -c 2097152 /dev/zero > /file")

    assert (await pods.runtime.disk_usage([container.id]))[container.id] >> 20 == 3

    await pods.runtime.stop_container(container.id, 0)
    await pods.runtime.remove_writable_layers("pod")
    assert await pods.runtime.disk_usage([container.id]) == {}
    assert await pods.log(container, tail_lines=1) == "up\n"
