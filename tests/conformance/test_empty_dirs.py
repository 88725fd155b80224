"""emptyDir volumes, on disk and in memory."""

import pytest

from tests.support.conformance import conformance
from tests.support.pods import Given, container, job, mount

given = Given()
MODES = (644, 666, 777)
MEDIA = {"disk": {}, "memory": {"medium": "Memory"}}
USERS = {"root": 0, "other": 1001}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def writer(medium, user):
    """Prints facts as `name=value`: of the volume, and of a file that it makes with each mode."""
    script = (
        "cd /data; echo found=$(ls -A); echo folder=$(stat -c %a .); echo type=$(stat -fc %T .); "
        f"for mode in {' '.join(map(str, MODES))}; do "
        "echo words > $mode && chmod $mode $mode && echo $mode=$(stat -c '%a %u' $mode) $(cat $mode); done"
    )
    spec = {"volumes": [{"name": "data", "emptyDir": MEDIA[medium]}], "securityContext": {"runAsUser": USERS[user]}}
    return job(f"{medium}-{user}", script, volumeMounts=[mount("data")], spec=spec)


@pytest.fixture(scope="module")
def facts(pods):
    keys = [(medium, user) for medium in MEDIA for user in USERS]
    return {key: dict(line.split("=") for line in pods.output("-".join(key))) for key in keys}


@given(*(writer(medium, user) for medium in MEDIA for user in USERS))
@pytest.mark.parametrize(
    ("medium", "mode"),
    [
        pytest.param("disk", "777", marks=conformance("EmptyDir, medium default, volume mode default")),
        pytest.param("memory", "1777", marks=conformance("EmptyDir, medium memory, volume mode default")),
    ],
)
def test_a_new_volume_is_empty_and_open_to_all(facts, medium, mode):
    assert (facts[medium, "root"]["found"], facts[medium, "root"]["folder"]) == ("", mode)


def case(medium, user, mode, mark):
    return pytest.param(medium, user, mode, marks=mark)


@pytest.mark.parametrize(
    ("medium", "user", "mode"),
    [
        case("disk", "root", 644, conformance("EmptyDir, medium default, volume mode 0644", which="(root")),
        case("disk", "root", 666, conformance("EmptyDir, medium default, volume mode 0666", which="(root")),
        case("disk", "root", 777, conformance("EmptyDir, medium default, volume mode 0777", which="(root")),
        case("disk", "other", 644, conformance("EmptyDir, medium default, volume mode 0644", which="(non-root")),
        case("disk", "other", 666, conformance("EmptyDir, medium default, volume mode 0666", which="(non-root")),
        case("disk", "other", 777, conformance("EmptyDir, medium default, volume mode 0777", which="(non-root")),
        case("memory", "root", 644, conformance("EmptyDir, medium memory, volume mode 0644")),
        case("memory", "root", 666, conformance("EmptyDir, medium memory, volume mode 0666")),
        case("memory", "root", 777, conformance("EmptyDir, medium memory, volume mode 0777")),
        case("memory", "other", 644, conformance("EmptyDir, medium memory, volume mode 0644, non-root user")),
        case("memory", "other", 666, conformance("EmptyDir, medium memory, volume mode 0666,, non-root user")),
        case("memory", "other", 777, conformance("EmptyDir, medium memory, volume mode 0777, non-root user")),
    ],
)
def test_a_file_keeps_its_mode_owner_and_content(facts, medium, user, mode):
    assert facts[medium, user][str(mode)] == f"{mode} {USERS[user]} words"
    assert medium == "disk" or facts[medium, user]["type"] == "tmpfs"


@conformance("EmptyDir, Shared volumes between containers")
@given(
    job(
        "shared",
        "until test -s /here/note; do sleep 0.1; done; cat /here/note",
        container("echo from next door > /there/note", name="neighbour", volumeMounts=[mount("data", "/there")]),
        volumeMounts=[mount("data", "/here")],
        spec={"volumes": [{"name": "data", "emptyDir": {}}]},
    )
)
def test_containers_of_a_pod_share_it(pods):
    assert pods.output("shared") == ["from next door"]
