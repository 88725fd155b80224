import os
import pwd

import pytest

from minikube.cli import logout

USER = pwd.getpwuid(os.getuid()).pw_name
KILL = "[Login]\nKillUserProcesses=yes\n"


@pytest.mark.parametrize(
    ("has_scope", "files", "cause"),
    [
        (True, {}, "linger"),
        (True, {f"linger/{USER}": "", "etc/logind.conf": KILL}, None),
        (False, {"etc/logind.conf": "[Login]\n#KillUserProcesses=yes\n"}, None),
        (False, {f"linger/{USER}": "", "etc/logind.conf": KILL}, "KillUserProcesses"),
        (False, {"etc/logind.conf": KILL + f"KillExcludeUsers=other {USER}\n"}, None),
        (False, {"etc/logind.conf": KILL + "KillOnlyUsers=other\n"}, None),
        (False, {"usr/logind.conf.d/a.conf": KILL}, "KillUserProcesses"),
        (False, {"usr/logind.conf.d/a.conf": KILL, "etc/logind.conf.d/a.conf": ""}, None),
    ],
)
def test_it_says_when_a_logout_ends_the_cluster(monkeypatch, tmp_path, has_scope, files, cause):
    for name, text in {"cgroup": "0::/user.slice/session-1.scope", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(logout, "SESSIONS", tmp_path)
    monkeypatch.setattr(logout, "OWN_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr(logout, "LINGERING", tmp_path / "linger")
    monkeypatch.setattr(logout, "CONFIG_FOLDERS", [tmp_path / "etc", tmp_path / "usr"])
    monkeypatch.setattr(logout.cgroups, "scope_command", lambda: ["systemd-run"] * has_scope)

    assert [cause in each.problem for each in logout.check_logout()] == ([True] if cause else [])
