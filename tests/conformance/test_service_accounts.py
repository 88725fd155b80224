"""ServiceAccounts, their tokens, and reviews of what they may do."""

import jwt
import pytest

from tests.support.conformance import conformance
from tests.support.operations import operations
from tests.support.pods import Given, container, job, mount, pod, thing
from tests.support.rest import named
from tests.support.waiting import until

FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
ROOT_CA = "configmaps/kube-root-ca.crt"
RBAC = "rbac.authorization.k8s.io"
CHOICES = {"unset": {}, "on": {"automountServiceAccountToken": True}, "off": {"automountServiceAccountToken": False}}

given = Given()


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def user_of(rest, account):
    return f"system:serviceaccount:{rest.namespace}:{account}"


def groups_of(rest):
    return ["system:serviceaccounts", f"system:serviceaccounts:{rest.namespace}", "system:authenticated"]


def review(rest, token, **spec):
    status = rest.post("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token, **spec}})["status"]
    assert status["authenticated"] and "error" not in status
    return status


def projected_token(name, **source):
    volumes = [{"name": "own", "projected": {"sources": [{"serviceAccountToken": {"path": "token", **source}}]}}]
    return job(name, "cat /own/token", volumeMounts=[mount("own")], spec={"volumes": volumes})


@conformance("ServiceAccount lifecycle test")
@conformance("ServiceAccount, update a ServiceAccount")
def test_accounts_support_every_operation(rest):
    with operations(rest, "v1", "serviceaccounts") as steps:
        steps.exercise({}, {}, patch=CHOICES["off"], update=CHOICES["on"], how="strategic")


@conformance("ServiceAccount, create and review token")
def test_a_requested_token_passes_its_review(rest):
    uid = rest.post("serviceaccounts", named("reviewed"))["metadata"]["uid"]

    user = review(rest, rest.post("serviceaccounts/reviewed/token", {})["status"]["token"])["user"]

    assert (user["username"], user["uid"], user["groups"]) == (user_of(rest, "reviewed"), uid, groups_of(rest))


@conformance("Service Account Tokens Must AutoMount")
@given(thing("ServiceAccount", "mounted"), pod("mounted", container(), serviceAccountName="mounted"))
def test_a_pod_gets_the_authority_its_namespace_and_a_token_bound_to_it(rest, pods):
    pods.ready("mounted")
    token, authority, namespace = (
        pods.sh("mounted", f"cat {FOLDER}/{name}") for name in ("token", "ca.crt", "namespace")
    )

    assert (authority, namespace) == (rest.get(ROOT_CA)["data"]["ca.crt"], rest.namespace)
    user, own = review(rest, token)["user"], rest.get("pods/mounted")
    assert (user["username"], user["groups"]) == (user_of(rest, "mounted"), groups_of(rest))
    node = rest.get(f"/api/v1/nodes/{own['spec']['nodeName']}")["metadata"]
    assert {key.removeprefix("authentication.kubernetes.io/"): value for key, value in user["extra"].items()} == {
        "credential-id": [f"JTI={jwt.decode(token, options={'verify_signature': False})['jti']}"],
        "pod-name": ["mounted"],
        "pod-uid": [own["metadata"]["uid"]],
        "node-name": [node["name"]],
        "node-uid": [node["uid"]],
    }


@conformance("Service account tokens auto mount optionally")
@given(*(thing("ServiceAccount", name, **choice) for name, choice in CHOICES.items()))
@given(
    *(
        job(f"{own}-{account}", f"ls {FOLDER} 2>/dev/null || true", spec={"serviceAccountName": account, **choice})
        for own, choice in CHOICES.items()
        for account in CHOICES
    )
)
def test_the_pod_decides_whether_a_token_is_mounted_or_else_its_account(pods):
    mounted = {"unset-unset", "unset-on", "on-unset", "on-on", "on-off"}

    for name in (f"{own}-{account}" for own in CHOICES for account in CHOICES):
        assert pods.output(name) == (["ca.crt", "namespace", "token"] if name in mounted else []), name


@conformance("TokenRequestProjection should mount a projected volume with token using TokenRequest API.")
@given(projected_token("projected", expirationSeconds=3600))
def test_a_projected_token_names_its_account_and_lasts_as_long_as_was_asked(rest, pods):
    (token,) = pods.output("projected")

    claims = jwt.decode(token, options={"verify_signature": False})

    assert (claims["sub"], claims["exp"] - claims["iat"]) == (user_of(rest, "default"), 3600)


@conformance("OIDC Discovery (ServiceAccountIssuerDiscovery)")
@given(projected_token("verified", audience="verifier"))
def test_a_pods_token_is_verified_by_the_keys_that_any_account_may_discover(rest, pods):
    (token,) = pods.output("verified")
    as_account = {"Impersonate-User": user_of(rest, "default")}

    issuer = rest.get("/.well-known/openid-configuration", headers=as_account)
    keys = jwt.PyJWKSet.from_dict(rest.get("/openid/v1/jwks", headers=as_account))

    assert issuer["jwks_uri"].startswith("https://") and issuer["jwks_uri"].endswith("/openid/v1/jwks")
    key, algorithms = keys[jwt.get_unverified_header(token)["kid"]], issuer["id_token_signing_alg_values_supported"]
    claims = jwt.decode(token, key.key, algorithms, audience="verifier", issuer=issuer["issuer"])
    assert claims["kubernetes.io"]["pod"]["name"] == "verified"


@conformance("RootCA ConfigMap test")
def test_the_authoritys_config_map_is_made_restored_and_put_right(rest, namespace):
    path = f"/api/v1/namespaces/{namespace}/{ROOT_CA}"
    data = until(lambda: rest.get(path))["data"]
    assert data["ca.crt"].startswith("-----BEGIN CERTIFICATE-----")

    rest.delete(path)
    until(lambda: rest.get(path)["data"] == data)
    rest.put(path, named("kube-root-ca.crt", data={"ca.crt": ""}))
    until(lambda: rest.get(path)["data"] == data)


@conformance("SubjectReview, API Operations")
def test_access_reviews_agree_with_what_the_account_can_do(rest):
    user = user_of(rest, rest.post("serviceaccounts", named("asking"))["metadata"]["name"])
    attributes = {"verb": "list", "resource": "configmaps", "namespace": rest.namespace, "version": "v1"}
    asked = {"spec": {"user": user, "groups": groups_of(rest), "resourceAttributes": attributes}}

    def verdicts():
        paths = (
            "/apis/authorization.k8s.io/v1/subjectaccessreviews",
            "authorization.k8s.io/v1:localsubjectaccessreviews",
        )
        code = rest.send("GET", "configmaps", headers={"Impersonate-User": user}).status_code
        return code, *(rest.post(path, asked)["status"]["allowed"] for path in paths)

    assert verdicts() == (403, False, False)
    role, subject = {"apiGroup": RBAC, "kind": "Role", "name": "asking"}, {"kind": "ServiceAccount", "name": "asking"}
    rest.post(
        f"{RBAC}/v1:roles", named("asking", rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}])
    )
    rest.post(f"{RBAC}/v1:rolebindings", named("asking", roleRef=role, subjects=[subject]))
    until(lambda: verdicts() == (200, True, True))
