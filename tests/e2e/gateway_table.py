"""Gateways, routes and requests, each with the answer that the specification of Gateway API gives."""

from dataclasses import dataclass, field

from tests.support.gateways import gateway, grant, listener, match, pairs, route, rule, with_filter

CONTROLLERS = ("mkube", "traefik")
PORTS = {"main": 80, "secure": 443, "hosts": 8080, "tenants": 8081}
ANYWHERE = {"namespaces": {"from": "All"}}
TEAM = {"namespaces": {"from": "Selector", "selector": {"matchLabels": {"kubernetes.io/metadata.name": "team"}}}}


@dataclass
class Cell:
    """`answer` is a backend's name, a status, or the set of those that a run of requests gets."""

    request: str  # [METHOD] HOST[:PORT]/PATH
    answer: object
    headers: dict = field(default_factory=dict)
    sees: dict = field(default_factory=dict)  # What the backend must be sent.
    returns: dict = field(default_factory=dict)  # Headers of the response, with None for one that is absent.
    traefik: object = None  # Its answer, where that departs from the specification. A comment says how.

    def __str__(self):
        return " ".join([self.request, *(f"{name}={value}" for name, value in self.headers.items())])


def gateways(of):
    return [
        gateway(
            f"{of}-main",
            listener("http", 80),
            listener("shop", 443, secrets=["shop"], hostname="shop.test"),
            listener("granted", 443, secrets=["team/granted"], hostname="granted.test"),
            of=of,
        ),
        gateway(
            f"{of}-hosts",
            listener("exact", 8080, hostname="www.zone.test"),
            listener("deep", 8080, hostname="*.deep.zone.test"),
            listener("wild", 8080, hostname="*.zone.test"),
            listener("narrow", 8080, hostname="*.narrow.test"),
            of=of,
        ),
        gateway(
            f"{of}-tenants",
            listener("same", 8081, hostname="same.test"),
            listener("all", 8081, hostname="all.test", allowedRoutes=ANYWHERE),
            listener("chosen", 8081, hostname="chosen.test", allowedRoutes=TEAM),
            of=of,
        ),
    ]


def on(name, section=None):
    chosen = {"sectionName": section} if section else {}
    return [{"name": f"{of}-{name}", "namespace": "default", **chosen} for of in CONTROLLERS]


def site(name, *rules, host=None):
    return route(name, *rules, hosts=[host or f"{name}.test"], parents=on("main", "http"))


def redirect(path, /, **settings):
    return rule({}, match(path), filters=[with_filter("RequestRedirect", **settings)])


def rewrite(path, /, **settings):
    return rule("a", match(path), filters=[with_filter("URLRewrite", **settings)])


def full(path):
    return {"type": "ReplaceFullPath", "replaceFullPath": path}


def prefix(path):
    return {"type": "ReplacePrefixMatch", "replacePrefixMatch": path}


def redirected(request, status, location, **fields):
    return Cell(request, status, returns={"location": location}, **fields)


def changes(kind):
    edit = with_filter(kind, set=pairs({"X-Set": "new"}), add=pairs({"X-Add": "more"}), remove=["x-remove"])
    return rule("a", match(f"/{kind}"), filters=[edit])


def route_with_backend(name, /, **reference):
    return site(name, {"backendRefs": [{"name": "a", "port": 80, **reference}]})


ROUTES = [
    site(
        "paths",
        rule("a", match("/docs")),
        rule("b", match("/docs/api/")),
        rule("c", match("/docs", "Exact"), match("/other", "Exact")),
    ),
    site(
        "headers",
        rule("a", match(headers={"Version": "one"})),
        rule("b", match(headers={"Version": "one", "Colour": "red"})),
        rule("c", match(headers={"Colour": "blue"}), match(headers={"Colour": "green"})),
    ),
    site(
        "query",
        rule("a", match(query={"animal": "whale"})),
        rule("b", match(query={"animal": "whale", "size": "very big"})),
    ),
    site(
        "order",
        rule("a", match(query={"q": "1"})),
        rule("b", match(headers={"H": "1"})),
        rule("c", match(method="POST")),
        rule("a", match("/longer")),
    ),
    site("first", rule("a", match("/same")), rule("b", match("/same"))),
    site("tie-a", rule("a"), host="tie.test"),
    site("tie-b", rule("b"), rule("b", match("/own")), host="tie.test"),
    site("any-shop", rule("a", match("/long/path")), rule("a", match("/only")), host="*.shops.test"),
    site("one-shop", rule("b", match("/long")), host="one.shops.test"),
    site(
        "weights",
        rule({"a": 1, "b": 1, "c": 0}, match("/split")),
        rule({"a": 1, "missing": 1}, match("/half")),
        rule({}, match("/none")),
        rule("empty", match("/empty")),
    ),
    route_with_backend("missing", name="missing"),
    route_with_backend("kind", group="example.com", kind="Bucket"),
    route_with_backend("allowed", name="granted", namespace="team"),
    route_with_backend("denied", name="private", namespace="team"),
    grant("team/services", "HTTPRoute", "Service", name="granted"),
    grant("team/secrets", "Gateway", "Secret"),
    site("edit", changes("RequestHeaderModifier"), changes("ResponseHeaderModifier")),
    site(
        "redirect",
        redirect("/host", hostname="new.test"),
        redirect("/moved", hostname="new.test", statusCode=301),
        redirect("/scheme", scheme="https"),
        redirect("/port", port=8443, scheme="https"),
        redirect("/full", path=full("/whole")),
        redirect("/prefix", path=prefix("/new")),
    ),
    site(
        "rewrite",
        rewrite("/host", hostname="inner.test"),
        rule("a", match("/full"), filters=[with_filter("URLRewrite", path=full("/whole"))]),
        rule("a", match("/prefix"), filters=[with_filter("URLRewrite", path=prefix("/new"))]),
        rule("a", match("/strip"), filters=[with_filter("URLRewrite", path=prefix("/"))]),
    ),
    site(
        "timeouts",
        rule("slow", match("/request"), timeouts={"request": "200ms"}),
        rule("slow", match("/backend"), timeouts={"backendRequest": "200ms"}),
        rule("a", match("/off"), timeouts={"request": "0s"}),
    ),
    route("shop", rule("a"), parents=on("main", "shop")),
    route("granted", rule("b"), parents=on("main", "granted")),
    route("exact", rule("a", match("/exact")), rule("a", match("/all")), parents=on("hosts", "exact")),
    route("deep", rule("b", match("/all")), parents=on("hosts", "deep")),
    route("wild", rule("c", match("/all")), rule("c", match("/wild")), parents=on("hosts", "wild")),
    route("narrow", rule("a"), hosts=["one.narrow.test", "else.test"], parents=on("hosts", "narrow")),
    route("own-port", redirect("/away", hostname="new.test"), parents=on("hosts", "exact")),
    route("home", rule("a", match("/home")), parents=on("tenants")),
    route("team/guest", rule("private", match("/guest")), parents=on("tenants")),
]

CELLS = [
    # Paths: exact before prefix, then the longest; whole segments; case counts.
    Cell("paths.test/docs", "c"),
    Cell("paths.test/docs/", "a"),
    Cell("paths.test/docs/apis", "a"),
    Cell("paths.test/docs/api", "b"),
    Cell("paths.test/docs/api/v1?x=1", "b", sees={"target": "/docs/api/v1?x=1", "host": "paths.test"}),
    Cell("paths.test/other", "c"),
    Cell("paths.test/other/", 404),
    Cell("paths.test/docsy", 404),
    Cell("paths.test/Docs", 404),
    Cell("nowhere.test/docs", 404),
    # Headers and query parameters: all must match, and more come first.
    Cell("headers.test/", "a", {"version": "one"}),
    Cell("headers.test/", "b", {"Version": "one", "Colour": "red"}),
    Cell("headers.test/", "c", {"Colour": "green"}),
    Cell("headers.test/", 404, {"Version": "ONE"}),
    Cell("headers.test/", 404, {"Colour": "red"}),
    Cell("query.test/?animal=whale&x=1", "a"),
    Cell("query.test/?size=very%20big&animal=whale", "b"),
    Cell("query.test/?Animal=whale", 404),
    Cell("query.test/?animal=whales", 404),
    # The path, then the method, then headers, then the query.
    Cell("order.test/?q=1", "a"),
    Cell("order.test/?q=1", "b", {"H": "1"}),
    Cell("POST order.test/?q=1", "c", {"H": "1"}),
    Cell("POST order.test/longer", "a"),
    Cell("PUT order.test/", 404),
    # Ties: the first rule, and the older or alphabetically first route.
    Cell("first.test/same", "a"),
    # HTTPRoute's `matches` gives a tie to the older route. Traefik adds each route's number of rules to its priority.
    Cell("tie.test/", "a", traefik="b"),
    Cell("tie.test/own", "b"),
    # Routes' hostnames: the more exact comes before any path, and a wildcard covers many labels.
    # HTTPRoute's `hostnames` ranks hosts before paths. Traefik adds the lengths of the two together.
    Cell("one.shops.test/long/path", "b", traefik="a"),
    Cell("one.shops.test/only", "a"),
    Cell("x.y.shops.test/long/path", "a"),
    Cell("shops.test/long/path", 404),
    # Backends.
    Cell("weights.test/split", {"a", "b"}),
    Cell("weights.test/half", {"a", 500}),
    # `backendRefs` gives 500 to a rule with no valid backend and no filter. Traefik treats it as lacking endpoints.
    Cell("weights.test/none", 500, traefik=503),
    Cell("weights.test/empty", 503),
    Cell("missing.test/", 500),
    Cell("kind.test/", 500),
    Cell("allowed.test/", "a"),
    Cell("denied.test/", 500),
    # Filters.
    Cell("edit.test/RequestHeaderModifier", "a", sees={"set": "new", "add": "more"}),
    Cell("edit.test/RequestHeaderModifier", "a", {"X-Set": "old", "X-Remove": "1"}, sees={"set": "new", "remove": ""}),
    Cell("edit.test/ResponseHeaderModifier", "a", returns={"x-set": "new", "x-add": "old,more", "x-remove": None}),
    redirected("redirect.test/host/x?q=1", 302, "http://new.test/host/x?q=1"),
    redirected("redirect.test/moved", 301, "http://new.test/moved"),
    redirected("redirect.test/scheme", 302, "https://redirect.test/scheme"),
    redirected("redirect.test/port", 302, "https://redirect.test:8443/port"),
    redirected("redirect.test/full/x", 302, "http://redirect.test/whole"),
    redirected("redirect.test/prefix/x", 302, "http://redirect.test/new/x"),
    redirected("www.zone.test:8080/away", 302, "http://new.test:8080/away"),
    Cell("rewrite.test/host", "a", sees={"host": "inner.test"}),
    Cell("rewrite.test/full/x?q=1", "a", sees={"target": "/whole?q=1"}),
    Cell("rewrite.test/prefix/x", "a", sees={"target": "/new/x"}),
    Cell("rewrite.test/prefix", "a", sees={"target": "/new"}),
    Cell("rewrite.test/strip/x", "a", sees={"target": "/x"}),
    Cell("rewrite.test/strip", "a", sees={"target": "/"}),
    # Traefik does not read `timeouts`, an extended feature. It waits until the backend hangs up.
    Cell("timeouts.test/request", 504, traefik=502),
    Cell("timeouts.test/backend", 504, traefik=502),
    Cell("timeouts.test/off", "a"),
    # HTTPS. The client checks that the certificate is the host's.
    Cell("shop.test:443/", "a", sees={"proto": "https"}),
    Cell("granted.test:443/", "b"),
    # A listener's `hostname` asks for 421 here, an extended feature that Traefik does not claim.
    Cell("shop.test:443/", 421, {"Host": "granted.test"}, traefik="b"),
    Cell("shop.test/", 404),
    # Listeners' hostnames: the most specific has the request, and no other.
    Cell("www.zone.test:8080/all", "a"),
    Cell("x.deep.zone.test:8080/all", "b"),
    Cell("x.y.zone.test:8080/all", "c"),
    Cell("zone.test:8080/all", 404),
    Cell("x.zone.test:8080/exact", 404),
    # A Gateway's `listeners` gives a request to one listener. Traefik does not claim this isolation.
    Cell("www.zone.test:8080/wild", 404, traefik="c"),
    Cell("one.narrow.test:8080/", "a"),
    Cell("two.narrow.test:8080/", 404),
    Cell("else.test:8080/", 404),
    # allowedRoutes.
    Cell("same.test:8081/home", "a"),
    Cell("same.test:8081/guest", 404),
    Cell("all.test:8081/home", "a"),
    Cell("all.test:8081/guest", "b"),
    Cell("chosen.test:8081/home", 404),
    Cell("chosen.test:8081/guest", "b"),
]
