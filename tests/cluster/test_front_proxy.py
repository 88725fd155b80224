from types import SimpleNamespace

from minikube.cluster import certificates
from minikube.cluster.certificates import CertKeyPair
from minikube.cluster.front_proxy import FrontProxyIdentity


def machine(ca_key):
    return FrontProxyIdentity(SimpleNamespace(ca=certificates.self_signed_ca(ca_key)))


def is_trusted(identity, ca):
    return certificates.is_valid(CertKeyPair(identity.credential(), identity.credential()), ca, ())


def test_the_machines_of_a_cluster_agree_with_nothing_shared_but_its_ca_s_key():
    key = certificates.new_key()
    first, second = machine(key), machine(key)

    published = first.trust({})

    assert second.trust(published) == published
    assert is_trusted(second, published["requestheader-client-ca-file"])
    assert not is_trusted(second, published["client-ca-file"])


def test_another_cluster_s_cas_are_replaced():
    restored = machine(certificates.new_key()).trust({})
    identity = machine(certificates.new_key())

    published = identity.trust(restored)

    assert published["client-ca-file"] != restored["client-ca-file"]
    assert not is_trusted(identity, restored["requestheader-client-ca-file"])
    assert is_trusted(identity, published["requestheader-client-ca-file"])
