"""Annotations that restrict who reaches a backend, and canaries."""

import random
from collections import Counter

import pytest

from minikube.api.resource import Key
from minikube.api.resources import INGRESSES
from tests.network.ingress_lab import ELSEWHERE, NGINX, nginx, to


async def test_each_guard_is_enforced_or_closes_its_ingress(ingress_lab):
    rows = [
        (nginx(auth_type="digest", auth_secret="users"), 503),
        (nginx(auth_type="basic"), 503),
        (nginx(auth_secret="users"), 503),
        (nginx(auth_type="basic", auth_secret="kube-system/users"), 503),
        (nginx(auth_url="http://auth.$host/"), 503),
        (nginx(auth_url="http://localhost:8080/"), 503),
        (nginx(auth_url="http://auth/$cookie_id"), 503),
        (nginx(auth_url="http://auth/", auth_response_headers="X-User, Content-Length"), 503),
        (nginx(auth_url="http://auth/", auth_proxy_set_headers="policy"), 503),
        (nginx(backend_protocol="HTTPS", proxy_ssl_verify="on"), 503),
        (nginx(enable_cors="true", cors_allow_origin="$http_origin"), 503),
        (nginx(auth_url="http://auth/", satisfy="any", allowlist_source_range="127.0.0.1"), "web"),
        (nginx(configuration_snippet="deny all;"), 503),
        (nginx(limit_rps="5"), 503),
        (nginx(limit_connections="1"), 503),
        (nginx(enable_modsecurity="true"), 503),
        (nginx(backend_protocol="GRPC"), 503),
        (nginx(permanent_redirect="https://elsewhere.test/"), 301),
        (nginx(allowlist_source_range=ELSEWHERE), 403),
        (nginx(whitelist_source_range=ELSEWHERE), 403),
        (nginx(whitelist_source_range=f"{ELSEWHERE}, 127.0.0.1,\n::1\n"), "web"),
        (nginx(allowlist_source_range="127.0.0.0/8", denylist_source_range="127.0.0.1"), 403),
        (nginx(denylist_source_range=ELSEWHERE), "web"),
        (nginx(denylist_source_range="10.0.0.0/8 127.0.0.1"), 503),
        (nginx(allowlist_source_range=""), 503),
        (nginx(force_ssl_redirect="True"), 308),
        ({"kubernetes.io/ingress.allow-http": "false"}, 308),
        (nginx(force_ssl_redirect="yes"), 503),
        ({"ingress.kubernetes.io/auth-type": "basic"}, 503),
        ({"traefik.ingress.kubernetes.io/router.middlewares": "default-auth@kubernetescrd"}, 503),
        ({"alb.ingress.kubernetes.io/inbound-cidrs": ELSEWHERE}, 503),
        ({"haproxy.org/allow-list": ELSEWHERE}, 503),
        ({"konghq.com/plugins": "key-auth"}, 503),
        ({"nginx.org/basic-auth-secret": "users", "kubernetes.io/ingress.class": "nginx"}, 503),
        ({"konghq.com/plugins": "key-auth", "kubernetes.io/ingress.class": "nginx"}, "web"),
        ({"alb.ingress.kubernetes.io/scheme": "internet-facing", "example.com/author": "me"}, "web"),
        (nginx(limit_rps="0", enable_modsecurity="false", backend_protocol="HTTP", ssl_redirect="true"), "web"),
    ]
    for number, (annotations, _) in enumerate(rows):
        rule = (f"host-{number}.example", "/admin", "Prefix", "web")
        await ingress_lab.ingress(f"row-{number}", rule, annotations=annotations, defaultBackend=to("web"))
    await ingress_lab.ingress("last", ("last.example", "/", "Prefix", "missing"))
    await ingress_lab.serves("last.example", "/", 503)

    for number, (_, expected) in enumerate(rows):
        for path in ("/admin", "/default-backend"):
            await ingress_lab.serves(f"host-{number}.example", path, expected, **{"X-Forwarded-For": "203.0.113.1"})
    assert (
        f"{NGINX}auth-type can be enforced by mkube only if it is basic"
        in (await ingress_lab.http.get("/", headers={"Host": "host-0.example"})).text
    )
    assert "answer 503" in await ingress_lab.lab.event("UnenforcedAnnotation")


@pytest.mark.parametrize("name", ["auth-tls-secret", "server-snippet", "ssl-passthrough"])
async def test_a_guard_of_a_whole_host_closes_its_other_ingresses_until_it_goes(ingress_lab, name):
    await ingress_lab.ingress("open", ("a.test", "/open", "Prefix", "web"), ("b.test", "/", "Prefix", "web"))
    await ingress_lab.ingress("guarded", ("a.test", "/guarded", "Prefix", "web"), annotations={NGINX + name: "true"})

    for host, path, expected in (("a.test", "/open", 503), ("a.test", "/other", 503), ("b.test", "/", "web")):
        await ingress_lab.serves(host, path, expected)

    await ingress_lab.lab.api.delete(INGRESSES, Key("default", "guarded"))
    await ingress_lab.serves("a.test", "/open", "web")


async def test_no_spelling_of_a_guarded_path_reaches_the_open_route(ingress_lab):
    guard, regex, specific = nginx(allowlist_source_range=ELSEWHERE), nginx(use_regex="true"), "ImplementationSpecific"
    await ingress_lab.ingress("a-open", ("a.test", "/", "Prefix", "web"), ("a.test", "/tie", "Prefix", "web"))
    await ingress_lab.ingress("b-regex", ("regex.test", "/", "Prefix", "web"), annotations=regex)
    await ingress_lab.ingress(
        "c-guarded",
        ("a.test", "/admin", "Prefix", "web"),
        ("a.test", "/tie/", "Prefix", "web"),
        ("a.test", "/debug", specific, "web"),
        ("regex.test", "/admin", "Prefix", "web"),
        ("regex.test", "/v[0-9]/keys", specific, "web"),
        annotations=guard,
    )
    slow, broken = ("slow.test", "/(a|aa)+$|/a", specific, "web"), ("broken.test", "/admin(", specific, "web")
    await ingress_lab.ingress("d-patterns", slow, broken, annotations=guard | regex)
    await ingress_lab.serves("broken.test", "/admin", 503)

    for host, path, status in [
        *(("a.test", path, 403) for path in ("/admin", "//admin", "/%61dmin/", "/x/../admin", "/x%2f..%2fadmin")),
        *(("a.test", path, 403) for path in ("/admin/../x", "/admin;x", "/x/..;/admin", "/x\\..\\admin", "/admin%00")),
        ("a.test", "/admin#x", 400),
        ("a.test", "http://A.test.:80/admin", 403),
        ("a.test", "/tie/x", 403),
        ("a.test", "/debugger", 403),
        ("a.test", "/administrator", 200),
        ("a.test", "/x;y/a%20b", 200),
        ("regex.test", "/ADMIN", 403),
        ("regex.test", "/v1/keys", 403),
        ("slow.test", "/" + "a" * 100 + "!", 503),
    ]:
        answer = await ingress_lab.send(f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode())
        assert int(answer.split()[1]) == status, (host, path)


async def test_a_redirect_to_https_leads_to_the_backend(ingress_lab):
    rule, tls = ("a.test", "/", "Prefix", "web"), [{"secretName": "absent"}]
    await ingress_lab.ingress("secure", rule, tls=tls, annotations=nginx(ssl_redirect="true"))
    await ingress_lab.serves("a.test", "/", 308)
    port = ingress_lab.lab.network.ingress_ports[1]

    redirect = await ingress_lab.http.get("/a%20b?c=d", headers={"Host": "a.test:8080"})

    assert redirect.headers["location"] == f"https://a.test:{port}/a%20b?c=d"
    assert (await ingress_lab.http.get(f"https://127.0.0.1:{port}/", headers={"Host": "a.test"})).json()[
        "name"
    ] == "web"


async def test_a_body_over_the_limit_is_refused_whether_or_not_its_length_is_declared(ingress_lab):
    await ingress_lab.ingress("small", ("a.test", "/", "Prefix", "web"), annotations=nginx(proxy_body_size="1k"))
    await ingress_lab.ingress("last", ("last.test", "/", "Prefix", "missing"))
    await ingress_lab.serves("last.test", "/", 503)

    async def chunks(size):
        yield bytes(1000)
        yield bytes(size - 1000)

    for size, status in ((1024, 200), (1025, 413)):
        for body in (bytes(size), chunks(size)):
            assert (await ingress_lab.http.post("/", content=body, headers={"Host": "a.test"})).status_code == status


@pytest.fixture
async def canary(bare_lab):
    """`await canary(**settings)` gives a new host whose canary is older than its main Ingress."""
    hosts = (f"host-{number}.test" for number in range(100))
    for name in ("main", "next"):
        await bare_lab.backend(name)
        await bare_lab.ingress(f"probe-{name}", (name, "/", "Prefix", name))
        await bare_lab.serves(name, "/", name)

    async def canary(service="next", main=None, **settings):
        host = next(hosts)
        await bare_lab.ingress(
            f"a-{host}", (host, "/", "Prefix", service), annotations=nginx(canary="true", **settings)
        )
        await bare_lab.ingress(f"b-{host}", (host, "/", "Prefix", "main"), annotations=main)
        await bare_lab.ingress(f"c-{host}", (host, "/ready", "Exact", "main"))
        await bare_lab.serves(host, "/ready", "main")
        return host

    return canary


async def test_a_canary_takes_requests_by_header_then_cookie_then_weight(bare_lab, canary):
    by_header, by_cookie = {"canary_by_header": "X-Next"}, {"canary_by_cookie": "next"}
    for settings, headers, expected in [
        ({}, {}, "main"),
        ({"canary_weight": "0"}, {}, "main"),
        ({"canary_weight": "100"}, {}, "next"),
        (by_header, {"x-next": "always"}, "next"),
        (by_header, {"x-next": "other"}, "main"),
        ({**by_header, **by_cookie, "canary_weight": "100"}, {"x-next": "never", "cookie": "next=always"}, "main"),
        ({**by_header, "canary_by_header_value": "yes"}, {"x-next": "yes"}, "next"),
        ({**by_header, "canary_by_header_value": "yes"}, {"x-next": "always"}, "main"),
        ({**by_header, "canary_by_header_pattern": "^b.t"}, {"x-next": "beta"}, "next"),
        ({**by_header, "canary_by_header_pattern": "^b.t"}, {"x-next": "Beta"}, "main"),
        ({**by_header, **by_cookie}, {"x-next": "other", "cookie": "a=b; next=always"}, "next"),
        ({**by_cookie, "canary_weight": "100"}, {"cookie": "next=never"}, "main"),
        ({"canary_weight": "100", "service": "missing"}, {}, "main"),
        ({"canary_weight": "100", "main": nginx(allowlist_source_range=ELSEWHERE)}, {}, 403),
        ({"canary_weight": "100", "limit_rps": "1"}, {}, 503),
    ]:
        await bare_lab.serves(await canary(**settings), "/", expected, **headers)


async def test_a_canary_takes_its_share_of_the_total(bare_lab, canary):
    host = await canary(canary_weight="200", canary_weight_total="1000")
    random.seed(1)

    names = Counter([(await bare_lab.http.get("/", headers={"Host": host})).json()["name"] for _ in range(200)])

    assert 15 < names["next"] < 70


async def test_a_canary_serves_no_path_that_has_no_main_ingress(bare_lab, canary):
    rules = ("alone.test", "/", "Prefix", "next"), ("main", "/other", "Prefix", "next")
    await bare_lab.ingress("alone", *rules, annotations=nginx(canary="true", canary_weight="100"))
    await canary()

    await bare_lab.serves("alone.test", "/", 404)
    await bare_lab.serves("main", "/other", "main")
