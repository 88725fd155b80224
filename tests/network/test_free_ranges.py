from ipaddress import IPv4Network

import pytest

from minikube.api.address_plan import AddressPlan
from minikube.network import free_ranges
from tests.network.lab import MACHINE


@pytest.mark.parametrize(
    ("used", "given", "pods", "services"),
    [
        ("192.168.1.0/24 172.17.0.0/16", {}, "10.244", "10.96"),
        ("10.244.1.1 10.96.0.10", {}, "10.245", "10.112"),
        ("10.0.0.0/8", {}, "172.31", "172.30"),
        ("10.0.0.0/8 172.16.0.0/12", {}, "198.19", "198.18"),
        ("10.0.0.0/8 172.16.0.0/12 198.18.0.0/15", {}, "10.244", "10.96"),
        ("", {"pod_cidr": "10.96.0.0/16"}, "10.96", "10.112"),
        ("10.244.0.0/24", {"service_cidr": "10.244.0.0/16"}, "10.245", "10.244"),
    ],
)
def test_the_usual_ranges_are_kept_unless_they_clash(used, given, pods, services):
    chosen = free_ranges.choose(list(map(IPv4Network, used.split())), **given)

    assert chosen == AddressPlan.of(f"{pods}.0.0/16", f"{services}.0.0/16")


async def test_routes_of_every_table_routers_and_resolvers_count_but_default_routes_do_not(
    new_lab, monkeypatch, tmp_path
):
    (resolv_conf := tmp_path / "resolv.conf").write_text("nameserver fe80::1%eth0\nnameserver 10.96.0.10\nnameserver\n")
    monkeypatch.setattr(free_ranges, "RESOLVER_FILES", [resolv_conf, tmp_path / "missing"])
    await (await new_lab(0, controllers=False)).neighbour()
    await MACHINE.run(
        "ip route add 0.0.0.0/1 via 10.244.1.1 dev wan onlink; ip route add 10.245.7.0/24 dev wan table 52"
    )

    assert free_ranges.choose(free_ranges.ranges_in_use()) == AddressPlan.of("10.246.0.0/16", "10.112.0.0/16")
