"""`mkube doctor`, on machines that lack things. Each lack exists only in a mount namespace made for the command."""

import os

import pytest

from tests.support.clusters import MKUBE, run
from tests.support.slirp import fake_slirp, old_slirp
from tests.support.unprivileged import UID, as_user


@pytest.fixture
def doctor(new_cluster):
    home = new_cluster(up=False).home

    def doctor(*before, path=os.environ["PATH"], owner=0):
        os.chown(home, owner, owner)
        done = run(*before, "env", f"PATH={path}", *MKUBE, "doctor", env={"MKUBE_HOME": str(home)}, check=False)
        assert done.stderr == ""
        assert list(home.iterdir()) == []
        return done.returncode, done.stdout

    return doctor


def after(script):
    return "unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"


def test_root_with_every_program_lacks_nothing(doctor):
    code, said = doctor()

    assert code == 0
    assert "lost" not in said and "Everything works" in said


def test_a_bare_user_is_told_each_loss_and_its_fix(doctor):
    code, said = doctor(*as_user(subordinate_ids=False), path="/nonexistent", owner=UID)

    assert code == 0
    assert "ok    namespaces" in said
    for loss, fix in (("subordinate ids", "usermod"), ("cgroups", "Fix"), ("egress", "install slirp4netns")):
        assert fix in said.partition(f"lost  {loss}")[2].splitlines()[1]


def test_a_missing_nft_costs_services_and_egress(doctor):
    code, said = doctor(*after('mount --bind /dev/null "$(PATH=$PATH:/usr/sbin command -v nft)"'))

    assert code == 0
    assert "lost  nft" in said and "lost  egress" in said and "install nftables" in said


def test_ubuntu_s_restriction_is_named_and_fails_the_check(doctor):
    switch = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    like_ubuntu = after(f"mount -t tmpfs private /proc/sys/kernel; echo 1 > {switch}")

    code, said = doctor(*like_ubuntu, "unshare", "--user")  # A user who is not mapped may make no namespace.

    assert code == 1
    assert "FAIL  namespaces" in said and "AppArmor" in said


def test_egress_is_tried_for_real(doctor, tmp_path):
    assert "ok    egress" in doctor(path=old_slirp(tmp_path))[1]
    assert "slirp4netns stopped: no room" in doctor(path=fake_slirp(tmp_path, "echo no room >&2"))[1]
    assert "carries no connection" in doctor(path=fake_slirp(tmp_path, "echo 1 >&4; exec sleep 60"))[1]


def test_a_user_can_try_egress_with_pasta_and_intercept(doctor):
    open_tun = "mount -t tmpfs private /dev/net; mknod -m 666 /dev/net/tun c 10 200"
    no_slirp = after(f'{open_tun}; mount --bind /dev/null "$(command -v slirp4netns)"')

    _, said = doctor(*no_slirp, *as_user(), owner=UID)

    assert "ok    egress" in said and "ok    intercept" in said, said


def test_a_missing_libnftables_costs_intercept(doctor):
    _, said = doctor(*after('for each in /usr/lib/*/libnftables.so.1; do mount --bind /dev/null "$each"; done'))

    assert "libnftables" in said.partition("lost  intercept")[2]
