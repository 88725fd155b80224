"""Numbers and strings at their edges, where Python's parsers and Go's differ."""

import pytest

REFUSED = object()
POD = '{"metadata": {"name": "a"}, "spec": {%s "containers": [{"name": "a", "image": "a" %s}]}}'
LEASES = "coordination.k8s.io/v1:leases"


def stored(rest, path, text, *fields, media_type="application/json"):
    """What a dry run makes of one field."""
    reply = rest.send("POST", path, content=text, headers={"Content-Type": media_type}, dryRun="All")
    if reply.status_code in (400, 422):
        return REFUSED
    value = reply.raise_for_status().json()
    for field in fields:
        value = value[field]
    return value


def cases(accepted, refused):
    return pytest.mark.parametrize(("text", "expected"), [*accepted.items(), *((text, REFUSED) for text in refused)])


@cases({"-0": 0, str(2**63 - 1): 2**63 - 1}, ["1.0", "1e2", "01", "+1", str(2**63), "1e400", "NaN", "true", "1_0"])
def test_integers(rest, text, expected):
    field = "terminationGracePeriodSeconds"
    assert stored(rest, "pods", POD % (f'"{field}": {text},', ""), "spec", field) == expected


@cases({"010": 8, "0o10": 8, "0x10": 16, "0b11": 3, "1_0": 10, "+1": 1, "1e2": 100}, ["1:30", "yes", str(2**31)])
def test_integers_in_yaml(rest, text, expected):
    lease = f"metadata: {{name: a}}\nspec:\n  leaseTransitions: {text}\n"
    assert stored(rest, LEASES, lease, "spec", "leaseTransitions", media_type="application/yaml") == expected


@cases(
    {
        **{kept: kept for kept in ("+1", "010", "5.", "1E3", "1e+3", "1.250G", "+3Ki", "01Mi")},
        "+8Ki": "8Ki",
        ".5": "500m",
        "1.000": "1",
        "1000m": "1",
        "1024Mi": "1Gi",
        "0.5Ki": "512",
        " 1": "1",
    },
    ["1_0", "\u0661", "1K", "1ki", "0x10", "Inf", "1e1.5", ""],
)
def test_quantities(rest, text, expected):
    pod = POD % ("", f', "resources": {{"limits": {{"memory": "{text}"}}}}')
    assert stored(rest, "pods", pod, "spec", "containers", 0, "resources", "limits", "memory") == expected


@cases({"YR==": "YQ==", r"Y\r\nQ==": "YQ=="}, ["YQ", "YQ=", "Y Q==", "YQ==YQ==", "-_-_", "YWJj="])
def test_base64(rest, text, expected):
    assert (
        stored(rest, "secrets", f'{{"metadata": {{"name": "a"}}, "data": {{"a": "{text}"}}}}', "data", "a") == expected
    )


@cases({"a": "a"}, [r"a\n", "é", "\u0663", "\u212a", "a "])
def test_names(rest, text, expected):
    assert stored(rest, "configmaps", f'{{"metadata": {{"name": "{text}"}}}}', "metadata", "name") == expected


@cases(
    {"2020-01-01T00:00:00.999+02:00": "2019-12-31T22:00:00Z", "0999-01-01T00:00:00Z": "0999-01-01T00:00:00Z"},
    ["2020-01-01 00:00:00Z", "2020-01-01T00:00:00", "2020-01-01T23:59:60Z", "20200101T000000Z"],
)
def test_times(rest, text, expected):
    about = f'"involvedObject": {{"namespace": "{rest.namespace}"}}'
    event = f'{{"metadata": {{"name": "a"}}, {about}, "firstTimestamp": "{text}"}}'
    assert stored(rest, "events", event, "firstTimestamp") == expected


@pytest.mark.parametrize("parameter", ["limit", "timeoutSeconds"])
@cases({"+9": 200, "0" * 25 + "9": 200}, [" 1", "1_0", "\u0661", "1.0", str(2**63)])
def test_integers_in_a_query(rest, parameter, text, expected):
    assert rest.send("GET", "configmaps", **{parameter: text}).status_code == (400 if expected is REFUSED else expected)
