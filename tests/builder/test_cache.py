"""Which steps run again, and what is kept between builds."""

import os
import re

import pytest

from minikube.images import build_cache
from minikube.images.store import ImageStore
from tests.support.building import listing, write

LAYERED = """\
FROM busybox
COPY packages /
RUN cat packages > installed
COPY code /
"""


def ran(progress):
    return re.findall(r"^\[.*?\] (.*)(?<!  cached)$", progress, re.MULTILINE)


def test_only_the_steps_after_a_change_of_content_run_again(builder):
    write(builder.context, {"packages": "one", "code": "one"})
    builder.ok(LAYERED)
    first = builder.image()

    write(builder.context, {"packages": "one", "unrelated": ""})
    assert ran(builder.ok(None, env={"http_proxy": "http://192.0.2.1:3128"})) == []
    assert builder.image() == first

    before = (builder.context / "code").stat()
    write(builder.context, {"code": "two"})
    os.utime(builder.context / "code", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ran(builder.ok()) == ["COPY code /"]
    assert (builder.read("/code"), builder.image().id != first.id) == ("two", True)

    (builder.context / "packages").chmod(0o600)
    assert len(ran(builder.ok())) == 3
    assert len(ran(builder.ok(None, "--no-cache"))) == 3


def test_arguments_and_bound_files_count_and_secrets_do_not(builder):
    text = "FROM busybox\nARG A\nRUN --mount=source=file,target=/f --mount=type=secret,id=S cp /f /$A"
    write(builder.context, {"file": "one"})

    def runs(argument, secret):
        return bool(ran(builder.ok(text, "--build-arg=A", "--secret=id=S", env={"A": argument, "S": secret})))

    assert [runs("a", "first"), runs("a", "second"), runs("b", "second")] == [True, False, True]
    write(builder.context, {"file": "two"})
    assert runs("b", "second")
    assert builder.read("/b") == "two"


def test_a_stage_that_gives_the_same_files_again_changes_nothing_after_it(builder):
    text = "FROM busybox AS tool\nRUN echo same > /out # {}\nFROM scratch\nCOPY --from=tool /out /"
    assert "[stage-1 1/1] COPY" in builder.ok(text.format(1))
    first = builder.image()

    assert ran(builder.ok(text.format(2))) == ["RUN echo same > /out # 2"]
    assert builder.image() == first


def test_a_linked_copy_outlasts_a_change_below_it(builder):
    write(builder.context, {"code": "one"})
    builder.ok("FROM busybox\nCOPY --link code /app/")

    assert ran(builder.ok("FROM busybox\nRUN mkdir /app; touch /app/x\nCOPY --link code /app/")) == [
        "RUN mkdir /app; touch /app/x"
    ]
    assert {"/app/x", "/app/code"} <= listing(builder.image()).keys()


@pytest.mark.parametrize("copy", ["COPY --chown=33", "COPY --link"])
def test_an_edit_in_a_large_folder_copies_only_a_part_of_it(builder, copy):
    write(
        builder.context / "top", {f"run/package-{n % 40}/deep/{n}": str(n) for n in range(1000)} | {"big": bytes(2**21)}
    )
    (builder.context / "top/run/empty").mkdir(0o700)
    (builder.context / "top/run/package-1").chmod(0o750)
    os.link(builder.context / "top/run/package-2/deep/2", builder.context / "top/linked")
    builder.ok(f"FROM busybox\n{copy} top /var")  # The folder `run` replaces a link there.
    before = builder.image()

    write(builder.context, {"top/run/package-7/deep/7": "edited"})
    (builder.context / "top/run/package-7/deep/47").unlink()
    builder.ok()
    split = builder.image()
    builder.ok(f"FROM busybox\n{copy} top absent* top /var")  # With several sources it is one layer.

    assert (len(set(split.layers) - set(before.layers)), len(builder.image().layers)) == (1, 2)
    assert len(split.layers) > 8
    assert listing(split) == listing(builder.image())


def test_a_cache_may_be_mounted_twice_and_start_from_a_stage(builder):
    cache = "--mount=type=cache,id=c,sharing=locked,from=busybox,source=/etc,target="
    builder.ok(f"FROM busybox\nRUN {cache}/a {cache}/b cp /a/group /a/copy && cp /b/copy /")

    assert builder.read("/copy") == builder.read("/etc/group")


def test_a_failed_build_keeps_the_tag_and_its_finished_steps(builder):
    builder.ok("FROM scratch")
    before = builder.image()

    builder.error("FROM busybox\nRUN touch /slow\nRUN false")

    assert builder.image() == before
    assert ran(builder.ok("FROM busybox\nRUN touch /slow\nRUN true")) == ["RUN true"]


async def test_clearing_the_cache_frees_all_but_what_images_need(builder):
    text = "FROM busybox\nRUN --mount=type=cache,target=/c echo {} >> /c/log && cp /c/log /"
    builder.ok(text.format("one"))
    builder.ok(text.format("two"))
    store = ImageStore(builder.home / "images")
    await store.remove("busybox")
    assert len(os.listdir(builder.home / "images/trees")) == 3

    store.build_cache.clear()
    await store.collect_garbage()

    assert len(os.listdir(builder.home / "images/trees")) == 2
    assert builder.read("/log") == "one\ntwo\n"
    assert os.listdir(builder.home / "images/build/mounts") == []


async def test_the_least_recently_used_steps_are_forgotten(builder, monkeypatch):
    for name in ("old", "new"):
        builder.ok(f"FROM busybox\nWORKDIR /{name}")
    monkeypatch.setattr(build_cache, "_MAX_STEPS", 1)

    assert await ImageStore(builder.home / "images").collect_garbage() == 1
    assert ran(builder.ok()) == []


def test_a_built_image_is_a_base_with_its_triggers(builder):
    write(builder.context, {"code": "one"})
    builder.ok(
        'FROM busybox\nRUN rm /bin/vi\nSHELL ["sh", "-ec"]\nONBUILD COPY code /\nONBUILD RUN false; true', "-t", "base"
    )

    assert "Dockerfile:2: ONBUILD RUN false; true: the command failed" in builder.error("\nFROM base")
    builder.ok("FROM scratch\nCOPY --from=base /bin /bin")
    assert "/bin/vi" not in listing(builder.image())
