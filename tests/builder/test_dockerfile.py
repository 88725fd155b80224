"""Reading Dockerfiles, and the instructions that need no files."""

import pytest

from minikube.builder import dockerfile, settings
from minikube.builder.dockerfile import Expander
from minikube.builder.errors import BuildError
from minikube.builder.mounts import parse_mount
from minikube.builder.secrets import Redactor, Secret
from minikube.builder.writing import changed_mode
from minikube.images.image import ImageConfig

CLEAN = '# escape=\\\nFROM busybox\nRUN a \\\n  b\nCOPY <<EOF /é\ntext\nEOF\nCMD ["x"]\n'


def parse(content):
    return dockerfile.parse(dockerfile.decode(content, "Dockerfile"), "Dockerfile")


def config_after(text):
    config = ImageConfig()
    for instruction in dockerfile.instructions(text, "Dockerfile"):
        config = settings.apply(config, instruction, Expander(config.env, instruction.escape))
    return config


@pytest.mark.parametrize(
    "saved",
    [CLEAN.replace("\n", "\r\n"), f"\ufeff{CLEAN}", CLEAN.rstrip(), CLEAN.replace("a \\\n", "a \\ \t\n") + "\n \n"],
    ids=["crlf", "bom", "no-last-newline", "trailing-spaces"],
)
def test_a_file_as_editors_save_it_reads_as_a_clean_one(saved):
    assert parse(saved.encode()) == parse(CLEAN.encode())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("FROM a\n\nFORM b", "Dockerfile:3: unknown instruction: FORM"),
        ("# nothing", "Dockerfile has no FROM"),
        ("RUN true\nFROM a", "Dockerfile:1: RUN true: only ARG may come before"),
        ("FROM a b", "Dockerfile:1: .* FROM IMAGE AS NAME"),
        ("FROM a AS 1st", "Dockerfile:1: .* a stage's name"),
        ("FROM a\nCOPY --owner=1 a b", "Dockerfile:2: .* --owner of COPY is not supported"),
        ("FROM a\nADD --keep-git-dir a b", "--keep-git-dir of ADD is not supported"),
        ("FROM a\nRUN --device=x true", "--device of RUN is not supported"),
        ("FROM a\nRUN --network=host true", "--network=host is not supported"),
        ("FROM a\nRUN --security=insecure true", "--security=insecure is not supported"),
        ("FROM a\nENV --x a=b", "--x of ENV is not supported"),
        ("FROM a\nCOPY --from a b", "--from has no value"),
        ("FROM a\nCOPY --chown=1 --chown=2 a b", "given twice"),
        ("FROM a\nCOPY a", "a source and a destination"),
        ("FROM a\nWORKDIR", "needs an argument"),
        ("FROM a\nSHELL bash -c", "JSON list"),
        ("FROM a\nHEALTHCHECK curl x", "NONE, or CMD"),
        ("FROM a\nRUN <<EOF\ntrue", "Dockerfile:2: unterminated heredoc"),
        ("FROM a\nONBUILD FROM b", "not allowed as an ONBUILD trigger"),
        ("FROM a\nONBUILD ONBUILD RUN x", "ONBUILD ONBUILD is not allowed"),
        ("FROM a\nONBUILD COPY --x a b", "Dockerfile:2: ONBUILD COPY .* --x of COPY"),
        ("# syntax=example.com/other:1\nFROM a", "Dockerfile:1: the syntax example.com/other:1 is not supported"),
        ("# escape=x\nFROM a", "Dockerfile:1: invalid escape token"),
        pytest.param("FROM a\n" + "#" * 2**20, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(BuildError, match=message):
        parse(text.encode())


def test_utf_16_is_named():
    with pytest.raises(BuildError, match="save it as UTF-8"):
        parse(CLEAN.encode("utf-16"))


def test_onbuild_keeps_its_heredoc_and_a_heredoc_keeps_that_word():
    [stage] = parse(b"FROM a\nONBUILD RUN <<EOF\ntrue\nEOF\nCOPY <<EOF /x\nONBUILD RUN y\nEOF\n").stages

    assert stage.instructions[0].args == ["RUN <<EOF\ntrue\nEOF"]
    assert stage.instructions[1].heredocs[0].content == "ONBUILD RUN y\n"


def test_where_buildah_differs_from_docker_it_is_as_in_docker():
    config = config_after(
        'SHELL ["bash", "-c"]\nCMD x\nENV F=a/b/c.tar.gz\nENV A=${F##*/} B=${F%%.*}\nEXPOSE 7000-7001/UDP'
    )

    assert (config.env["A"], config.env["B"]) == ("c.tar.gz", "a/b/c")
    assert config.exposed_ports == ("7000/udp", "7001/udp")
    assert config.cmd == ("bash", "-c", "x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("type=ssh", "type=ssh is not supported"),
        ("type=cache,target=/x,colour=red", "option colour of --mount=type=cache is not supported"),
        ("type=bind", "needs a target"),
    ],
)
def test_an_unsupported_mount_is_refused_by_name(text, message):
    with pytest.raises(BuildError, match=message):
        parse_mount(text)


@pytest.mark.parametrize(
    ("before", "chmod", "after"),
    [
        (0o100600, "u=rwX,go=rX", 0o644),
        (0o40700, "u=rwX,go=rX", 0o755),
        (0o100644, "+x", 0o755),
        (0o100777, "go-w,u+s", 0o4755),
    ],
)
def test_symbolic_modes(before, chmod, after):
    assert changed_mode(before, chmod) == after


@pytest.mark.parametrize("size", [1, 7, 2**16, 10**6])
def test_a_secret_is_hidden_however_the_output_is_cut(size):
    shown = []
    redactor = Redactor([b"{\n  hunter2\n}\n"], shown.append)
    output = b"{a hunter2}\n" + (b"hunter2." * 20_000 if size > 7 else b"hunter2")
    for start in range(0, len(output), size):
        redactor.write(output[start : start + size])
    redactor.write(b"")

    assert "".join(shown) == output.decode().replace("hunter2", "****")


def test_a_mistyped_secret_is_not_repeated():
    with pytest.raises(BuildError, match=r"^write --secret like id=token,src=FILE or id=token,env=VARIABLE$"):
        Secret.parse("id=token,value=hunter2")
