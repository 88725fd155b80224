"""A real runtime inside the test's own process. It needs root."""

import os
import uuid
from pathlib import Path

import pytest

from minikube.images.store import ImageStore
from minikube.runtime import linux
from minikube.runtime.machine import Machine, clean_up


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return ImageStore(tmp_path_factory.mktemp("images"))


@pytest.fixture
def machine_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runtime")


@pytest.fixture
async def machine(machine_folder):
    """This thread, and those that it starts, are in the cluster's mount namespace until the test ends."""
    folder, working_folder = machine_folder, Path.cwd()
    own_mounts = os.open("/proc/thread-self/ns/mnt", os.O_RDONLY)
    machine = Machine.enter(folder, f"test-{uuid.uuid4().hex[:12]}")
    try:
        yield machine
        await machine.stop()
    finally:
        linux.unshare(linux.CLONE_FS)
        linux.setns(own_mounts, linux.CLONE_NEWNS)
        os.close(own_mounts)
        os.chdir(working_folder)
        clean_up(folder)


@pytest.fixture
async def runtime(machine):
    node = await machine.start_node("node-1")
    with Path(node.netns).with_name("supervisor.log").open() as faults:
        yield node
        assert faults.read() == ""
