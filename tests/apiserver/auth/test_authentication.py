import asyncio
import base64
from random import Random

import pytest

from minikube.api.errors import BadRequest, Conflict, Forbidden, Invalid, NotFound, Unauthorized
from minikube.api.meta import key_of
from minikube.api.resources import PODS, SECRETS, SERVICE_ACCOUNTS, TOKEN_REVIEWS
from minikube.apiserver.auth import ADMIN, ANONYMOUS, Auth, User, new_bootstrap_token, user_of_certificate
from tests.support.values import scrambled


def holder(auth, token):
    return auth.authenticate([(b"authorization", f"Bearer {token}".encode())], None)


def issue(auth, account, **spec):
    return auth.service_accounts.issue(account, {"spec": spec})["status"]["token"]


def test_a_certificate_names_the_user_and_the_groups():
    subject = ((("organizationName", "a"),), (("organizationName", "b"),), (("commonName", "jo"),))

    assert user_of_certificate({"subject": subject}) == User("jo", ("a", "b", "system:authenticated"))
    assert user_of_certificate({"subject": subject[:2]}) is None


async def test_no_credential_is_anonymous_and_a_wrong_one_is_refused(store):
    auth = Auth(store, tokens={"right": User("jo")})

    assert auth.authenticate([], None) == ANONYMOUS
    assert holder(auth, "right") == User("jo", ("system:authenticated",))
    with pytest.raises(Unauthorized):
        holder(auth, "wrong")


async def test_a_token_names_its_account_and_its_pod(auth, account, make_pod):
    pod = await make_pod("web", "node-1")

    user = holder(auth, issue(auth, account, boundObjectRef={"kind": "Pod", "name": "web"}))

    assert (user.name, user.uid) == ("system:serviceaccount:default:app", account["metadata"]["uid"])
    assert user.groups == ("system:serviceaccounts", "system:serviceaccounts:default", "system:authenticated")
    assert user.extra["authentication.kubernetes.io/pod-uid"] == [pod["metadata"]["uid"]]


async def test_a_token_ends_with_its_pod_or_account_even_if_the_name_returns(api, auth, account, make_pod):
    pod = await make_pod("web", "node-1")
    bound, free = issue(auth, account, boundObjectRef={"kind": "Pod", "name": "web"}), issue(auth, account)
    assert holder(auth, bound).name == holder(auth, free).name

    await api.delete(PODS, key_of(pod), grace_seconds=0)
    await make_pod("web", "node-1")
    with pytest.raises(Unauthorized):
        holder(auth, bound)

    await api.delete(SERVICE_ACCOUNTS, key_of(account))
    await api.create(SERVICE_ACCOUNTS, {"metadata": key_of(account)._asdict()})
    with pytest.raises(Unauthorized):
        holder(auth, free)


@pytest.mark.looptime
async def test_a_token_expires(auth, account):
    token = issue(auth, account, expirationSeconds=600)
    await asyncio.sleep(590)
    assert holder(auth, token)

    await asyncio.sleep(100)
    with pytest.raises(Unauthorized):
        holder(auth, token)


async def test_a_token_for_another_audience_is_good_only_there(auth, account):
    token = issue(auth, account, audiences=["vault"])

    def review(*audiences):
        return auth.review(ADMIN, TOKEN_REVIEWS, {"spec": {"token": token, "audiences": audiences}})["status"]

    assert review("vault", "other")["audiences"] == ["vault"]
    assert "authenticated" not in review()
    with pytest.raises(Unauthorized):
        holder(auth, token)


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        ({"expirationSeconds": 60}, Invalid),
        ({"boundObjectRef": {"kind": "Service", "name": "web"}}, BadRequest),
        ({"boundObjectRef": {"kind": "Pod", "name": "other"}}, NotFound),
        ({"boundObjectRef": {"kind": "Pod", "name": "web", "uid": "stale"}}, Conflict),
    ],
)
async def test_a_token_request_is_checked(auth, account, make_pod, spec, error):
    await make_pod("web", "node-1")
    with pytest.raises(error):
        issue(auth, account, **spec)


async def test_an_altered_unsigned_or_foreign_token_is_refused(store, auth, account):
    token, random = issue(auth, account), Random(7)
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').decode() + "." + token.split(".")[1] + "."
    altered = (scrambled(token.encode(), random, b"Aa0.=-\xff").decode("latin-1") for _ in range(500))

    for forged in {unsigned, issue(Auth(store), account), *altered} - {token}:
        with pytest.raises(Unauthorized):
            holder(auth, forged)


@pytest.mark.looptime
async def test_a_bootstrap_token_works_until_it_expires(api, auth):
    token, secret = new_bootstrap_token(60)
    await api.create(SECRETS, secret)

    assert holder(auth, token) == User(
        f"system:bootstrap:{token[:6]}", ("system:bootstrappers", "system:authenticated")
    )
    with pytest.raises(Unauthorized):
        holder(auth, token[:7] + "0" * 16)
    await asyncio.sleep(61)
    with pytest.raises(Unauthorized):
        holder(auth, token)


async def test_a_bootstrap_token_cannot_join_other_groups(api, auth):
    token, secret = new_bootstrap_token(60)
    secret["stringData"]["auth-extra-groups"] = "system:masters"
    await api.create(SECRETS, secret)

    with pytest.raises(Unauthorized):
        holder(auth, token)


async def test_impersonation_replaces_the_whole_identity_and_needs_permission(auth):
    headers = [(b"impersonate-user", b"system:serviceaccount:a:b"), (b"impersonate-extra-x%2fy", b"1")]

    groups = ("system:serviceaccounts", "system:serviceaccounts:a", "system:authenticated")
    assert auth.authenticate(headers, ADMIN) == User("system:serviceaccount:a:b", groups, extra={"x/y": ["1"]})
    with pytest.raises(Forbidden, match='cannot impersonate resource "serviceaccounts"'):
        auth.authenticate(headers, User("jo"))
    with pytest.raises(BadRequest):
        auth.authenticate([(b"impersonate-group", b"system:masters")], None)
