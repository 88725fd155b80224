import asyncio
import errno

import inotify_simple
import pytest

from minikube.kubelet import watching
from tests.support.waiting import eventually


@pytest.fixture
async def scans(tmp_path, start, monkeypatch):
    """What each scan found."""
    found = []

    async def scan():
        found.append([path.name for path in tmp_path.iterdir()])

    monkeypatch.setattr(watching, "POLL_SECONDS", 0.01)
    return lambda: (start(watching.follow(lambda: [tmp_path], scan)), found)[1]


async def test_a_folder_is_scanned_only_when_it_changes(scans, tmp_path):
    found = scans()
    await eventually(lambda: found)
    await asyncio.sleep(0.2)
    assert found == [[]]

    (tmp_path / "new").touch()
    await eventually(lambda: found[-1] == ["new"])


async def test_without_inotify_it_is_polled_and_the_log_says_why(scans, monkeypatch, caplog):
    def exhausted():
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(inotify_simple, "INotify", exhausted)
    found = scans()

    await eventually(lambda: len(found) > 2)
    assert "max_user_instances" in caplog.text
