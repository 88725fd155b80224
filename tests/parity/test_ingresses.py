"""Ingresses as tutorials often miswrite them."""

import pytest


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (
            {"pathType": "Prefix", "backend": {"service": {"name": "web", "port": 80}}},
            "cannot unmarshal number into Go struct field IngressServiceBackend.spec.rules.http.paths.backend.service",
        ),
        (
            {"backend": {"service": {"name": "web", "port": {"number": 80}}}},
            "spec.rules[0].http.paths[0].pathType: Required value: pathType must be specified",
        ),
    ],
)
def test_a_bare_port_or_a_missing_path_type_is_refused(module_kubectl, path, words):
    ingress = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web"}}
    rule = {"http": {"paths": [{"path": "/app", **path}]}}

    assert words in module_kubectl.apply(ingress | {"spec": {"rules": [rule]}}, check=False).stderr
