"""Every route refuses a caller who has no rights, or too few."""

import pytest

from minikube.api.resources import CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS, NAMESPACES, ROLE_BINDINGS, ROLES
from minikube.apiserver.auth import REVIEWS
from minikube.store.protocol import Stale

METHODS = {"create": "POST", "delete": "DELETE", "get": "GET", "patch": "PATCH", "update": "PUT"}
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Protocol": "v5.channel.k8s.io",
}
SPDY = {"Connection": "Upgrade", "Upgrade": "SPDY/3.1", "X-Stream-Protocol-Version": "v4.channel.k8s.io"}
ABOUT_ONESELF = {resource for resource in REVIEWS if resource.kind.startswith("Self")}
CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"


def routes(server):
    """(method, URL, headers) for all that the catalog serves, so that a new resource is covered at once."""
    for served in server.registry.catalog:
        resource = served.resource
        if resource in ABOUT_ONESELF:
            continue
        collection, item = resource.path("default"), resource.path("default", "a")
        yield from (("GET", f"{collection}{query}", {}) for query in ("", "?watch=1"))
        yield "GET", f"{collection}?watch=1", WEBSOCKET
        yield from ((method, collection, {}) for method in ("POST", "DELETE"))
        yield from ((method, item, {}) for method in ("GET", "PUT", "PATCH", "DELETE"))
        for name in served.rules.subresource_names:
            yield from ((method, f"{item}/{name}", {}) for method in METHODS.values())
            if name in ("exec", "attach", "portforward", "proxy"):
                yield from (("GET", f"{item}/{name}", WEBSOCKET), ("POST", f"{item}/{name}", SPDY))
    yield "GET", "/api/v1/watch/namespaces/default/secrets", {}
    yield "GET", "/api/v1/namespaces/default/pods/a/proxy/deep/path", {}
    yield "GET", "/metrics", {}


async def grant(api, user, *rules):
    metadata = {"namespace": "default", "name": user}
    await api.create(ROLES, {"metadata": metadata, "rules": [{"apiGroups": [""], **rule} for rule in rules]})
    binding = {"roleRef": {"kind": "Role", "name": user}, "subjects": [{"kind": "User", "name": user}]}
    await api.create(ROLE_BINDINGS, {"metadata": metadata, **binding})


@pytest.mark.parametrize("user", [None, "nobody"])
async def test_every_route_is_closed_to_a_caller_without_rights(server, sockets, store, user):
    client, revision = sockets.over_tls(user), store.revision

    codes = {(m, url, *h): (await client.request(m, url, headers=h)).status_code for m, url, h in routes(server)}

    assert len(codes) > 500
    assert {route: code for route, code in codes.items() if code != 403} == {}
    assert (await client.post("/apply", content=CONFIG_MAP)).status_code == 403
    assert store.revision == revision


async def test_an_anonymous_caller_sees_only_health_and_the_version(sockets):
    anonymous = sockets.over_tls()
    paths = ["/version", "/healthz", "/readyz", "/", "/api", "/apis", "/openapi/v3", "/openid/v1/jwks"]

    assert [path for path in paths if (await anonymous.get(path)).status_code == 200] == paths[:3]
    assert (await anonymous.get("/version", headers={"Authorization": "Bearer wrong"})).status_code == 401
    assert (await anonymous.get("/api", headers={"Impersonate-User": "admin"})).status_code == 403


async def test_rights_on_pods_do_not_reach_inside_them(api, sockets):
    await grant(api, "reader", {"resources": ["pods"], "verbs": ["*"]})
    reader = sockets.over_tls("reader")

    assert (await reader.get("/api/v1/namespaces/default/pods")).status_code == 200
    assert (await reader.get("/api/v1/pods")).status_code == 403
    for name in ("log", "exec", "attach", "portforward", "proxy", "status"):
        for headers in ({}, WEBSOCKET, SPDY):
            assert (await reader.get(f"/api/v1/namespaces/default/pods/a/{name}", headers=headers)).status_code == 403


async def test_a_right_to_one_name_shows_no_other(api, sockets):
    await grant(api, "narrow", {"resources": ["configmaps"], "resourceNames": ["a"], "verbs": ["list"]})
    for name in "ab":
        await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": name}})
    narrow, url = sockets.over_tls("narrow"), CONFIG_MAPS.path("default")

    listing = await narrow.get(url, params={"fieldSelector": "metadata.name=a"})

    assert [item["metadata"]["name"] for item in listing.json()["items"]] == ["a"]
    assert (await narrow.get(url, params={"fieldSelector": "metadata.name!=a"})).status_code == 403


async def test_an_apply_that_creates_needs_the_right_to_create(api, sockets):
    await grant(api, "patcher", {"resources": ["configmaps"], "verbs": ["get", "patch"]})
    patcher = sockets.over_tls("patcher")

    async def codes():
        headers, url = {"Content-Type": "application/apply-patch+yaml"}, CONFIG_MAPS.path("default", "a")
        server_side = await patcher.patch(url, params={"fieldManager": "me"}, content=CONFIG_MAP, headers=headers)
        return server_side.status_code, (await patcher.post("/apply", content=CONFIG_MAP)).status_code

    assert await codes() == (403, 403)
    await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}})
    assert await codes() == (200, 200)


async def test_apply_cannot_grant_more_than_its_caller_holds(api, sockets):
    await grant(api, "climber", {"apiGroups": [ROLES.group], "resources": ["roles"], "verbs": ["get", "create"]})
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    role = {"apiVersion": ROLES.api_version, "kind": "Role", "metadata": {"name": "wider"}, "rules": rules}

    refusal = await sockets.over_tls("climber").post("/apply", json=role)

    assert refusal.status_code == 403 and "not currently held" in refusal.json()["message"]


async def test_rights_in_one_namespace_reach_that_namespace_and_no_other(api, sockets):
    await grant(api, "tenant", {"resources": ["namespaces"], "verbs": ["*"]})
    await api.create(NAMESPACES, {"metadata": {"name": "other"}})
    tenant, own = sockets.over_tls("tenant"), "/api/v1/namespaces/default"

    assert (await tenant.get(own)).status_code == 200
    assert (await tenant.delete("/api/v1/namespaces/other")).status_code == 403
    for method, tail in (("GET", ""), ("POST", ""), ("GET", "/other"), ("DELETE", "/other")):
        assert (await tenant.request(method, f"{own}/namespaces{tail}")).status_code == 404


async def test_an_apply_that_was_allowed_to_create_may_not_change_what_came_meanwhile(api, server, sockets):
    await grant(api, "creator", {"resources": ["configmaps"], "verbs": ["get", "create"]})

    async def come_first(request, _store):
        if request.user.name == "creator" and not request.dry_run:
            await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}})
            raise Stale

    server.registry.admission.validating.append(come_first)

    reply = await sockets.over_tls("creator").post("/apply", content=CONFIG_MAP)

    assert reply.status_code == 403 and "cannot patch" in reply.json()["message"]


async def test_a_definition_cannot_serve_a_built_in_resource(api, http):
    version = {"name": "v9", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {
        "group": ROLES.group,
        "scope": "Cluster",
        "names": {"plural": "roles", "kind": "Role"},
        "versions": [version],
    }
    metadata = {"name": ROLES.name, "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, {"metadata": metadata, "spec": spec})

    assert (await http.get(f"/apis/{ROLES.group}/v9/roles")).status_code == 404
