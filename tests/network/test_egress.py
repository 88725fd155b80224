import shutil

import pytest

from minikube.network import egress
from tests.network.lab import MACHINE, REFUSED, datagram
from tests.support.clusters import program
from tests.support.waiting import eventually


@pytest.fixture
def hide(monkeypatch):
    which = shutil.which
    return lambda *hidden: monkeypatch.setattr(
        shutil, "which", lambda name, **options: None if name in hidden else which(name, **options)
    )


@pytest.mark.parametrize(("helper", "other"), [("slirp4netns", "pasta"), ("pasta", "slirp4netns")])
async def test_pods_reach_the_outside_but_not_the_machines_loopback(new_lab, hide, helper, other):
    program(helper)
    hide(other)
    internet = await (await new_lab(0, controllers=False)).neighbour()
    lab = await new_lab(1, egress=True)
    pod = await lab.pod("client")
    await lab.serve(internet, 8080)
    await lab.serve(MACHINE, 8080)

    assert lab.network.off == {}
    await pod.reaches(internet.address, 8080, "internet")
    assert await datagram(await lab.udp(pod, "192.0.2.2", 8080)) == "internet"
    for address in (egress.ROUTER, "10.244.0.131", "10.244.0.1", "127.0.0.1"):
        assert await pod.who(address, 8080, within=0.2) != "machine"
    assert await MACHINE.run("nft list ruleset") == ""

    await lab.stop_daemon()

    async def helper_has_ended():
        return egress.LINK not in await lab.gateway.run("ip -brief link")

    await eventually(helper_has_ended)
    await lab.start_daemon()
    await pod.reaches(internet.address, 8080, "internet")


async def test_without_egress_nothing_leaves(lab):
    internet = await lab.neighbour()
    await lab.serve(internet, 8080)

    assert await (await lab.pod("client")).who(internet.address, 8080) == REFUSED
    assert lab.network.off == {"egress": "--no-egress"}


async def test_with_no_helper_it_says_what_to_install(new_lab, hide):
    hide("pasta", "slirp4netns")

    assert "install the package slirp4netns" in (await new_lab(1, egress=True)).network.off["egress"]


async def test_a_helper_that_fails_is_quoted(new_lab, monkeypatch, tmp_path):
    (tmp_path / "slirp4netns").write_text("#!/bin/sh\necho no room >&2\n")
    (tmp_path / "slirp4netns").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    assert (await new_lab(1, egress=True)).network.off["egress"].endswith("will be started again: no room")
