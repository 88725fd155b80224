"""`mkube doctor`, on machines that lack things. Each lack exists only in a mount namespace made for the command."""

import os

import pytest

from tests.support.clusters import MKUBE, run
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
