"""Refusals of the code that runs on nodes, where no kernel is needed."""

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import validation
from ansible_collections.multinic.gitops.plugins.module_utils.host import describe_devices
from ansible_collections.multinic.gitops.plugins.module_utils.lldp import neighbors
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from ansible_collections.multinic.gitops.plugins.module_utils.table_names import TableNames

# Advice -> the call, the argument that is refused, and the one that follows the advice.
CASES = {
    "Give an absolute path": (lambda path: validation.directory("data_dir", path), "my leases", "/run/my-leases_1"),
    "/etc/cni/multus/net.d by default": (
        lambda path: validation.directory("conf_dir", path),
        "/etc/cni/net.d",
        "/etc/cni/multus/net.d",
    ),
    "Correct the option sysfs": (describe_devices, "/sys/class", "/sys"),
    "Give multinic_lldp_wait 0 to 240": (lambda seconds: neighbors([], seconds), 241, 240),
}


@pytest.mark.parametrize("advice", CASES)
def test_the_value_that_a_refusal_asks_for_is_accepted(advice):
    call, refused, corrected = CASES[advice]
    with pytest.raises(NodeError, match=advice):
        call(refused)
    assert call(corrected) is not None


def test_a_directory_in_the_place_of_rt_tables_is_moved_away(tmp_path):
    path = tmp_path / "rt_tables"
    (path / "notes").mkdir(parents=True)
    with pytest.raises(NodeError, match="Move it away"):
        TableNames(path).check_can_add()
    path.rename(tmp_path / "away")
    TableNames(path).check_can_add()
    TableNames(path).add("train", 100)
    assert TableNames(path).find("train") == 100
