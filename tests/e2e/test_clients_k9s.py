"""k9s, on a terminal that tmux provides and reads."""

import pytest

from tests.support.clusters import program, run
from tests.support.waiting import until


@pytest.fixture
def tmux(tmp_path):
    def tmux(*arguments, **options):
        return run(program("tmux"), "-f", "/dev/null", "-S", tmp_path / "tmux", *arguments, **options)

    yield tmux
    tmux("kill-server", check=False)


def test_k9s_shows_pods_and_follows_them_and_their_logs(tmux, kubectl, tmp_path):
    def screen():
        return tmux("capture-pane", "-p")

    def start_pod(name):
        script = f"echo {name} has begun; trap exit TERM; sleep 600 & wait"
        kubectl("run", name, "--image=host", "--", "sh", "-c", script)
        until(lambda: any(name in line and "Running" in line for line in screen().splitlines()))

    (tmp_path / "config.yaml").write_text("k9s: {skipLatestRevCheck: true}")
    env = {"HOME": str(tmp_path), "K9S_CONFIG_DIR": str(tmp_path), "K9S_LOGS_DIR": str(tmp_path)}
    k9s = (program("k9s"), f"--kubeconfig={kubectl.kubeconfig}", "-n", kubectl.namespace, "--splashless")
    tmux("new-session", "-d", "-x", "160", "-y", "30", *k9s, env=env)

    start_pod("first")
    start_pod("second")
    kubectl("delete", "pod/first")
    until(lambda: "first" not in screen())
    tmux("send-keys", "l")
    until(lambda: "second has begun" in screen())
