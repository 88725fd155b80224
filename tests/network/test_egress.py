import shlex
import shutil

import pytest

from minikube.api.resources import ENDPOINTS
from minikube.network import egress
from tests.network.lab import MACHINE, REFUSED, datagram
from tests.support.clusters import program
from tests.support.slirp import fake_slirp, old_slirp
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
    for address in ("10.244.0.130", "10.244.0.131", "10.244.0.1", "127.0.0.1"):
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
    monkeypatch.setenv("PATH", fake_slirp(tmp_path, "echo no room >&2"))

    assert (await new_lab(1, egress=True)).network.off["egress"].endswith("will be started again: no room")


async def test_an_old_slirp4netns_gives_egress_and_no_way_to_the_stub_resolver(new_lab, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", old_slirp(tmp_path))
    # The helper starts on a machine whose resolver is on loopback.
    (stub := tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\n")
    script = shlex.quote(f"mount --bind {stub} /etc/resolv.conf; {egress.WRAPPER}")
    monkeypatch.setattr(egress, "WRAPPER", f'exec unshare --mount sh -c {script} "$0" "$@"')
    internet = await (await new_lab(0, controllers=False)).neighbour()
    lab = await new_lab(1, egress=True)
    pod = await lab.pod("client")
    await lab.serve(internet, 53)
    await lab.serve(MACHINE, 53)

    assert lab.network.off == {}
    await pod.reaches(internet.address, 53, "internet")
    for address in ("10.244.0.130", "10.244.0.131"):
        assert await pod.who(address, 53, within=0.4) != "machine"
        assert await datagram(await lab.udp(pod, address, 53)) != "machine"


async def test_pods_reach_the_shared_address_space_that_tailscale_uses(new_lab):
    internet = await (await new_lab(0, controllers=False)).neighbour()
    await internet.run("ip address add 100.101.102.103/32 dev wan")
    lab = await new_lab(1, egress=True)
    await lab.serve(internet, 8080)
    service = await lab.service("peer", selector=None)
    subsets = [{"addresses": [{"ip": "100.101.102.103"}], "ports": [{"port": 8080}]}]
    await lab.api.create(ENDPOINTS, {"metadata": {"namespace": "default", "name": "peer"}, "subsets": subsets})
    pod = await lab.pod("client")

    await pod.reaches("100.101.102.103", 8080, "internet")
    await pod.reaches(service["clusterIP"], 80, "internet")
