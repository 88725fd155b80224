"""Following the log of a container that prints as fast as it can."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.clusters import run
from tests.support.hosts import connected_hosts
from tests.support.pods import job
from tests.support.waiting import until


@pytest.fixture(scope="module")
def host():
    """It has node-1, and the node `far` is another machine."""
    with connected_hosts(2) as (first, second):
        first.mkube("up", "--listen", first.address)
        second.mkube(*first.mkube("token", "create").split()[1:], "--node-name", "far")
        yield first


@pytest.mark.parametrize("node", ["node-1", "far"])
def test_readers_that_keep_up_lose_no_line(host, node, tmp_path):
    cluster, script = host.cluster, "echo 0; until [ -e /go ]; do sleep 0.05; done; seq 1 5000000"
    host.mkube("apply", "-f", "-", input=json.dumps(job(node, script, image="host", spec={"nodeName": node})))
    host.mkube("wait", f"pod/{node}", "--for", "condition=Ready")
    url = f"http://mkube/api/v1/namespaces/default/pods/{node}/log?follow=true"
    commands = {
        tmp_path / "kubectl": [*host.enter, *cluster.kubectl.command, "logs", "-f", node],
        tmp_path / "mkube": [*cluster.launcher, "logs", "-f", node],
        tmp_path / "curl": ["curl", "-sSN", "--unix-socket", cluster.folder / "api.sock", url],
    }

    with ExitStack() as stack:
        readers = []
        for path, command in commands.items():
            output = stack.enter_context(path.open("wb"))
            readers.append(stack.enter_context(subprocess.Popen(command, stdout=output, env=os.environ | cluster.env)))
            stack.callback(readers[-1].kill)
        until(lambda: all(path.stat().st_size for path in commands))
        host.mkube("exec", node, "--", "touch", "/go", check=False)  # The container may end first.
        assert [reader.wait(240) for reader in readers] == [0, 0, 0]

    expected = run("sh", "-c", "seq 0 5000000 | cksum")
    for path in commands:
        assert run("sh", "-c", 'cksum < "$0"', path) == expected, path.name
        path.unlink()
