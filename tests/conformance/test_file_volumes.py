"""Volumes of ConfigMaps, Secrets and a pod's own facts, each mounted by itself and as part of a projection."""

import base64
import math
import re
import uuid

import pytest

from minikube.api import quantity
from tests.support.conformance import conformance
from tests.support.pods import Given, container, job, mount, pod, thing
from tests.support.waiting import until

given = Given()
DATA = {"colour": "red", "size": "nine"}
PLURALS = {"configMap": "configmaps", "secret": "secrets"}
RESOURCES = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1250m", "memory": "64Mi"}}
OWN_NAME = {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def source_object(kind, name, data):
    return thing("Secret", name, stringData=data) if kind == "secret" else thing("ConfigMap", name, data=data)


def volume(form, source=None, name="files", **fields):
    """`form` is a kind of volume, such as "secret", or the same as a projection's source: "projected secret"."""
    kind = form.removeprefix("projected ")
    reference = {"secretName" if form == "secret" else "name": source} if source else {}
    if kind == form:
        return {"name": name, kind: reference | fields}
    mode = {"defaultMode": fields.pop("defaultMode")} if "defaultMode" in fields else {}
    return {"name": name, "projected": {"sources": [{kind: reference | fields}], **mode}}


def reader(name, *volumes, user=None, **fields):
    """Prints a line for each file that it can reach: its path, mode, owner and content."""
    paths = " ".join(f"/{each['name']}" for each in volumes)
    script = (
        f"for file in $(find -L {paths} -type f ! -path '*/..*' | sort); do "
        "text=$(cat $file) && echo $file $(stat -Lc '%a %u:%g' $file) $text || exit 1; done"
    )
    mounts = [mount(each["name"]) for each in volumes]
    spec = {"volumes": list(volumes), "securityContext": user or {}}
    return job(name, script, volumeMounts=mounts, spec=spec, **fields)


def named_after(*words):
    return "-".join(words).replace(" ", "-").replace(".", "-").lower()


def whole(mode, owner="0:0", at="files"):
    return [f"/{at}/{key} {mode} {owner} {value}" for key, value in DATA.items()]


MAPPED = {"key": "size", "path": "deep/down/number"}
# The volume's fields, the pod's user, and the files that result.
WAYS = {
    "plain": ({}, {}, whole(644)),
    "non-root": ({}, {"runAsUser": 1000}, whole(644)),
    "mode": ({"defaultMode": 0o400}, {}, whole(400)),
    "group": ({"defaultMode": 0o440}, {"runAsUser": 1000, "fsGroup": 1001}, whole(440, "0:1001")),
    "mapped": ({"items": [MAPPED]}, {}, ["/files/deep/down/number 644 0:0 nine"]),
    "mapped non-root": ({"items": [MAPPED]}, {"runAsUser": 1000}, ["/files/deep/down/number 644 0:0 nine"]),
    "mapped mode": ({"items": [{**MAPPED, "mode": 0o400}]}, {}, ["/files/deep/down/number 400 0:0 nine"]),
}


def mounted(form, way, mark):
    fields, user, files = WAYS[way]
    name = named_after(form, way)
    given(reader(name, volume(form, "shared", **fields), user=user))
    return pytest.param(name, files, marks=mark, id=name)


def mounted_twice(form, mark):
    name = named_after(form, "twice")
    given(reader(name, volume(form, "shared", "one"), volume(form, "shared", "two")))
    return pytest.param(name, [*whole(644, at="one"), *whole(644, at="two")], marks=mark, id=name)


MAP, SECRET, FACTS = "projected configMap", "projected secret", "projected downwardAPI"


@given(source_object("configMap", "shared", DATA), source_object("secret", "shared", DATA))
@pytest.mark.parametrize(
    ("name", "files"),
    [
        mounted("configMap", "plain", conformance("ConfigMap Volume, without mapping")),
        mounted("configMap", "non-root", conformance("ConfigMap Volume, without mapping, non-root user")),
        mounted("configMap", "mode", conformance("ConfigMap Volume, without mapping, volume mode set")),
        mounted("configMap", "mapped", conformance("ConfigMap Volume, with mapping")),
        mounted("configMap", "mapped non-root", conformance("ConfigMap Volume, with mapping, non-root user")),
        mounted("configMap", "mapped mode", conformance("ConfigMap Volume, with mapping, volume mode set")),
        mounted_twice("configMap", conformance("ConfigMap Volume, multiple volume maps")),
        mounted(MAP, "plain", conformance("Projected Volume, ConfigMap, volume mode default")),
        mounted(MAP, "non-root", conformance("Projected Volume, ConfigMap, non-root user")),
        mounted(MAP, "mode", conformance("Projected Volume, ConfigMap, volume mode 0400")),
        mounted(MAP, "mapped", conformance("Projected Volume, ConfigMap, mapped")),
        mounted(MAP, "mapped non-root", conformance("Projected Volume, ConfigMap, mapped, non-root user")),
        mounted(MAP, "mapped mode", conformance("Projected Volume, ConfigMap, mapped, volume mode 0400")),
        mounted_twice(MAP, conformance("Projected Volume, ConfigMap, multiple volume paths")),
        mounted("secret", "plain", conformance("Secrets Volume, default")),
        mounted("secret", "mode", conformance("Secrets Volume, volume mode 0400")),
        mounted("secret", "group", conformance("Secrets Volume, volume mode 0440, fsGroup 1001 and uid 1000")),
        mounted("secret", "mapped", conformance("Secrets Volume, mapping")),
        mounted("secret", "mapped mode", conformance("Secrets Volume, mapping, volume mode 0400")),
        mounted_twice("secret", conformance("Secrets Volume, mapping multiple volume paths")),
        mounted(SECRET, "plain", conformance("Projected Volume, Secrets, volume mode default")),
        mounted(SECRET, "mode", conformance("Projected Volume, Secrets, volume mode 0400")),
        mounted(SECRET, "group", conformance("Project Volume, Secrets, non-root, custom fsGroup")),
        mounted(SECRET, "mapped", conformance("Projected Volume, Secrets, mapped")),
        mounted(SECRET, "mapped mode", conformance("Projected Volume, Secrets, mapped, volume mode 0400")),
        mounted_twice(SECRET, conformance("Projected Volume, Secrets, mapped, multiple paths")),
    ],
)
def test_keys_become_files_with_the_paths_modes_and_owners_asked_for(pods, name, files):
    assert pods.output(name) == files


@conformance("Secrets Volume, volume mode default, secret with same name in different namespace")
def test_a_pod_gets_the_secret_of_its_own_namespace(pods, kubectl):
    kubectl.apply(source_object("secret", "shared", {"colour": "foreign", "other": "x"}))

    pods.kubectl.apply(reader("namesake", volume("secret", "shared")))

    assert pods.output("namesake") == whole(644)


@given(
    job(
        "folders",
        "stat -c '%a %g' /map /secret /map/colour",
        volumeMounts=[mount("map"), mount("secret")],
        spec={
            "volumes": [volume("configMap", "shared", "map"), volume("secret", "shared", "secret")],
            "securityContext": {"fsGroup": 1001},
        },
    )
)
def test_fs_group_also_owns_a_volumes_folder_and_links(pods):
    assert pods.output("folders") == ["2777 1001", "3777 1001", "777 1001"]


BYTES = bytes.fromhex("00ff80fe0a0dc328")


@conformance("ConfigMap Volume, text data, binary data")
@given(
    thing("ConfigMap", "mixed", data={"text": "grün"}, binaryData={"raw": base64.b64encode(BYTES).decode()}),
    job(
        "mixed",
        "xxd -p /files/text; xxd -p /files/raw",
        volumeMounts=[mount("files")],
        spec={"volumes": [volume("configMap", "mixed")]},
    ),
)
def test_text_and_bytes_arrive_unchanged(pods):
    assert pods.output("mixed") == ["grün".encode().hex(), BYTES.hex()]


def own_name(form, way, mark):
    item_mode = {"items": [{**OWN_NAME, "mode": 0o400}], "defaultMode": 0o666}
    fields = {"plain": {}, "mode": {"defaultMode": 0o400}, "item mode": item_mode}[way]
    name = named_after(form, way)
    given(reader(name, volume(form, **{"items": [OWN_NAME], **fields})))
    return pytest.param(name, 400 if fields else 644, marks=mark, id=name)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        own_name("downwardAPI", "plain", conformance("DownwardAPI volume, pod name")),
        own_name("downwardAPI", "mode", conformance("DownwardAPI volume, volume mode 0400")),
        own_name("downwardAPI", "item mode", conformance("DownwardAPI volume, file mode 0400")),
        own_name(FACTS, "plain", conformance("Projected Volume, DownwardAPI, pod name")),
        own_name(FACTS, "mode", conformance("Projected Volume, DownwardAPI, volume mode 0400", which="DefaultMode")),
        own_name(FACTS, "item mode", conformance("Projected Volume, DownwardAPI, volume mode 0400", which="item file")),
    ],
)
def test_a_pod_reads_its_name(pods, name, mode):
    assert pods.output(name) == [f"/files/name {mode} 0:0 {name}"]


AMOUNTS = [
    {"path": path, "resourceFieldRef": {"containerName": "main", "resource": path}}
    for path in ("limits.cpu", "limits.memory", "requests.cpu", "requests.memory")
]
# CPUs are rounded up.
AMOUNT_FILES = [
    f"/files/{item['path']} 644 0:0 {amount}" for item, amount in zip(AMOUNTS, (2, 64 << 20, 1, 32 << 20), strict=True)
]


def sized(form, resources, *marks):
    name = named_after(form, "limited" if resources else "unlimited")
    given(reader(name, volume(form, items=AMOUNTS), resources=resources))
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize(
    "name",
    [
        sized(
            "downwardAPI",
            RESOURCES,
            conformance("DownwardAPI volume, CPU limits"),
            conformance("DownwardAPI volume, CPU request"),
            conformance("DownwardAPI volume, memory limits"),
            conformance("DownwardAPI volume, memory request"),
        ),
        sized(
            FACTS,
            RESOURCES,
            conformance("Projected Volume, DownwardAPI, CPU limits"),
            conformance("Projected Volume, DownwardAPI, CPU request"),
            conformance("Projected Volume, DownwardAPI, memory limits"),
            conformance("Projected Volume, DownwardAPI, memory request"),
        ),
    ],
)
def test_a_container_reads_its_requests_and_limits(pods, name):
    assert pods.output(name) == AMOUNT_FILES


@pytest.mark.parametrize(
    "name",
    [
        sized(
            "downwardAPI",
            {},
            conformance("DownwardAPI volume, CPU limit, default node allocatable"),
            conformance("DownwardAPI volume, memory limit, default node allocatable"),
        ),
        sized(
            FACTS,
            {},
            conformance("Projected Volume, DownwardAPI, CPU limit, node allocatable"),
            conformance("Projected Volume, DownwardAPI, memory limit, node allocatable"),
        ),
    ],
)
def test_a_missing_limit_reads_as_what_the_node_can_give(pods, rest, name):
    amounts = [int(line.split()[-1]) for line in pods.output(name)]

    node = rest.get(f"/api/v1/nodes/{rest.get(f'pods/{name}')['spec']['nodeName']}")["status"]["allocatable"]
    assert amounts == [math.ceil(quantity.parse(node["cpu"])), quantity.value(node["memory"]), 0, 0]


ALL_SOURCES = [
    {"configMap": {"name": "shared", "items": [{"key": "colour", "path": "map"}]}},
    {"downwardAPI": {"items": [OWN_NAME, *AMOUNTS]}},
    {"secret": {"name": "shared", "items": [{"key": "size", "path": "secret"}]}},
]


@conformance("Projected Volume, multiple projections")
@given(reader("combined", {"name": "files", "projected": {"sources": ALL_SOURCES}}, resources=RESOURCES))
def test_a_projection_joins_sources_of_all_kinds(pods):
    others = ["/files/map 644 0:0 red", "/files/name 644 0:0 combined", "/files/secret 644 0:0 nine"]

    assert pods.output("combined") == sorted([*AMOUNT_FILES, *others])


def wait_for_files(pods, rest, name, expected):
    """Changing a pod makes Kubernetes' kubelet look at its volumes now, and not in a minute. mkube needs no help."""
    is_kubernetes = not pods.container(name)["containerID"].startswith("mkube")

    def shown():
        if is_kubernetes:
            rest.patch(f"pods/{name}", {"metadata": {"annotations": {"nudge": uuid.uuid4().hex}}})
        assert pods.sh(name, "grep -s . /files*/*; true").split() == expected

    until(shown, within=120)


def following(form, mark):
    name = named_after(form, "updated")
    given(source_object("configMap", name, DATA))
    given(pod(name, container(volumeMounts=[mount("files")]), volumes=[volume(form, name)]))
    return pytest.param(name, marks=mark)


@pytest.mark.parametrize(
    "name",
    [
        following("configMap", conformance("ConfigMap Volume, update")),
        following(MAP, conformance("Projected Volume, ConfigMap, update")),
    ],
)
def test_files_follow_a_config_map(pods, rest, name):
    pods.ready(name)
    wait_for_files(pods, rest, name, ["/files/colour:red", "/files/size:nine"])

    rest.put(f"configmaps/{name}", source_object("configMap", name, {**DATA, "colour": "blue"}))

    wait_for_files(pods, rest, name, ["/files/colour:blue", "/files/size:nine"])


def optional(form, mark):
    name, kind = named_after(form, "optional"), form.removeprefix("projected ")
    volumes = [volume(form, f"{name}-{fate}", f"files-{fate}", optional=True) for fate in ("comes", "goes", "stays")]
    given(source_object(kind, f"{name}-goes", {"a": "1"}), source_object(kind, f"{name}-stays", {"b": "2", "c": "3"}))
    given(pod(name, container(volumeMounts=[mount(each["name"]) for each in volumes]), volumes=volumes))
    return pytest.param(name, kind, marks=mark, id=name)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        optional("configMap", conformance("ConfigMap Volume, create, update and delete")),
        optional(MAP, conformance("Projected Volume, ConfigMap, create, update and delete")),
        optional("secret", conformance("Secrets Volume, create, update and delete")),
        optional(SECRET, conformance("Projected Volume, Secrets, create, update delete")),
    ],
)
def test_optional_sources_may_come_change_and_go(pods, rest, name, kind):
    pods.ready(name)
    wait_for_files(pods, rest, name, ["/files-goes/a:1", "/files-stays/b:2", "/files-stays/c:3"])

    rest.post(PLURALS[kind], source_object(kind, f"{name}-comes", {"new": "4"}))
    rest.delete(f"{PLURALS[kind]}/{name}-goes")
    rest.put(f"{PLURALS[kind]}/{name}-stays", source_object(kind, f"{name}-stays", {"c": "5", "d": "6"}))

    wait_for_files(pods, rest, name, ["/files-comes/new:4", "/files-stays/c:5", "/files-stays/d:6"])
    assert pods.sh(name, "ls /files-goes") == ""


def describing(form, field, mark):
    name, item = named_after(form, field), {"path": "all", "fieldRef": {"fieldPath": f"metadata.{field}"}}
    main, metadata = container(volumeMounts=[mount("files")]), {field: {"x-b": "2", "x-a": "1"}}
    given(pod(name, main, metadata=metadata, volumes=[volume(form, items=[item])]))
    return pytest.param(name, field, marks=mark, id=name)


@pytest.mark.parametrize(
    ("name", "field"),
    [
        describing("downwardAPI", "labels", conformance("DownwardAPI volume, update label")),
        describing("downwardAPI", "annotations", conformance("DownwardAPI volume, update annotations")),
        describing(FACTS, "labels", conformance("Projected Volume, DownwardAPI, update labels")),
        describing(FACTS, "annotations", conformance("Projected Volume, DownwardAPI, update annotation")),
    ],
)
def test_files_follow_the_pods_metadata(pods, rest, name, field):
    pods.ready(name)
    assert pods.sh(name, "grep ^x- /files/all") == 'x-a="1"\nx-b="2"\n'

    rest.patch(f"pods/{name}", {"metadata": {field: {"x-a": None, "x-b": "3", "x-c": "4"}}})

    until(lambda: pods.sh(name, "grep ^x- /files/all") == 'x-b="3"\nx-c="4"\n', within=120)


@given(
    reader(
        "quoted",
        volume("downwardAPI", items=[{"path": "all", "fieldRef": {"fieldPath": "metadata.annotations"}}]),
        metadata={"annotations": {"x": 'é"\\\n\a\x1b\x7f\xa0\u2028😀'}},
    )
)
def test_annotations_are_quoted_as_go_quotes_them(pods):
    assert pods.output("quoted")[0].endswith(r'x="é\"\\\n\a\x1b\x7f\u00a0\u2028😀"')


@given(
    reader("sourced", volume("downwardAPI", items=[{"path": "all", "fieldRef": {"fieldPath": "metadata.annotations"}}]))
)
def test_a_kubelet_adds_where_and_when_it_found_the_pod(pods):
    added = r'kubernetes.io/config.seen="[-\dT:]{19}\.\d{9}Z" kubernetes.io/config.source="api"'

    assert re.search(added, pods.output("sourced")[0])


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("configMap", marks=conformance("ConfigMap Volume, immutability")),
        pytest.param("secret", marks=conformance("Secrets Volume, immutability")),
    ],
)
def test_an_immutable_source_can_only_be_labelled_or_deleted(rest, kind):
    path = f"{PLURALS[kind]}/frozen"
    rest.post(PLURALS[kind], source_object(kind, "frozen", DATA))
    changed = rest.put(path, source_object(kind, "frozen", {**DATA, "colour": "blue"}))
    frozen = rest.put(path, {**changed, "immutable": True})

    for field, value in ("data", {"colour": "cGluaw=="}), ("immutable", False):
        refusal = rest.put(path, {**frozen, field: value}, 422)
        assert refusal["message"].endswith(f"{field}: Forbidden: field is immutable when `immutable` is set")

    labelled = rest.put(path, {**frozen, "metadata": {**frozen["metadata"], "labels": {"a": "b"}}})
    assert (labelled["metadata"]["labels"], labelled["data"]) == ({"a": "b"}, changed["data"])
    rest.delete(path)
    rest.get(path, 404)
