import json

from tests.support.pods import pod


def test_a_mirror_pod_gets_no_service_account_and_may_name_none_and_cannot_be_made_of_another_pod(kubectl):
    mirror = {"annotations": {"kubernetes.io/config.mirror": "hash"}}

    def attempt(*flags, metadata=mirror, **spec):
        manifest = json.dumps(pod("web", metadata=metadata, nodeName="nowhere", **spec))
        return kubectl("apply", "-f", "-", "-o", "json", *flags, input=manifest, check=False)

    assert not {"volumes", "serviceAccountName"} & json.loads(attempt("--dry-run=server").stdout)["spec"].keys()
    assert "a mirror pod may not reference" in attempt(serviceAccountName="default").stderr
    assert "a mirror pod may not reference secrets" in attempt(imagePullSecrets=[{"name": "key"}]).stderr
    assert attempt(metadata={}).returncode == 0
    assert "may not add mirror pod annotation" in attempt().stderr
