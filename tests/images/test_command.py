"""`mkube image load`, killed and repeated."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.clusters import MKUBE, run
from tests.support.images import Built, entry, tar
from tests.support.waiting import until

# More than a pipe holds, so a write of half of it returns only once the command is reading.
ARCHIVE = Built([tar(entry("big", bytes(2**20)))]).docker_archive("big")
HALF = len(ARCHIVE) // 2


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MKUBE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def half_loaded(home):
    """Start a load that has read half of its archive from a pipe, and waits for the rest."""
    with ExitStack() as stack:

        def start(file):
            process = stack.enter_context(subprocess.Popen([*MKUBE, "image", "load", file], stdin=subprocess.PIPE))
            stack.callback(process.kill)
            process.stdin.write(ARCHIVE[:HALF])
            process.stdin.flush()
            return process

        yield start


def load(tmp_path, text):
    (tmp_path / "app.tar").write_bytes(Built([tar(entry("text", text))]).docker_archive("app"))
    run(*MKUBE, "image", "load", tmp_path / "app.tar")


def large_files(home):
    return [path for path in home.rglob("*") if path.is_file() and path.stat().st_size > 2**16]


def test_the_next_load_removes_a_killed_ones_files_and_leaves_a_live_one_alone(half_loaded, home, tmp_path):
    live = half_loaded("/dev/stdin")
    in_use = until(lambda: large_files(home))
    killed = half_loaded("/dev/stdin")
    until(lambda: len(large_files(home)) == 2)
    killed.kill()
    killed.wait()

    load(tmp_path, "small")

    assert large_files(home) == in_use
    live.communicate(ARCHIVE[HALF:])
    assert (live.returncode, [path.name for path in large_files(home)]) == (0, ["big"])


def test_a_killed_load_of_standard_input_leaves_nothing(half_loaded, home):
    killed = half_loaded("-")
    killed.kill()
    killed.wait()
    assert large_files(home) == []

    half_loaded("-").communicate(ARCHIVE[HALF:])
    assert [path.name for path in large_files(home)] == ["big"]


def test_loading_a_name_again_frees_the_image_that_it_replaces(home, tmp_path):
    load(tmp_path, "one")
    load(tmp_path, "two")

    assert len(os.listdir(home / "images/trees")) == 1
