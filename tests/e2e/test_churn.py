from tests.support.churn import Churn
from tests.support.waiting import until


def test_deleted_pods_leave_no_process_descriptor_mount_cgroup_link_or_folder(new_cluster):
    churn = Churn(new_cluster("--nodes", "2"))
    before = until(churn.holdings)

    churn.wave("few", 12)

    churn.settles_to(before)
    assert all(before.values())
