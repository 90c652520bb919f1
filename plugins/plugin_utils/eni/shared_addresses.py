"""Clusters whose node agents take their addresses from Terway's controller multi-ip-node, which the role lacks."""

from __future__ import annotations

from ..engine.findings import Finding, StoppedBeforeWrite, failure, join_names
from ..engine.kube.objects import Ref
from ..engine.role import View
from . import names
from .catalog import Catalog
from .ctrl_config import ControlPlane
from .hosts import Host
from .kinds import NODE, NODE_RECORD


def refuse_if_needed(view: View, catalog: Catalog, plane: ControlPlane) -> None:
    """Raises, in check mode too: no step of a migration cures it."""
    causes = ["centralizedIPAM in eni_config_file"] if plane.centralized_ipam else []
    causes += ["ipam_type: crd in ConfigMap kube-system/eni-config"] if _agents_read_records(catalog) else []
    shared = [host.name for host in _served(view) if not host.exclusive]
    if causes and shared:
        raise StoppedBeforeWrite(
            f"This cluster needs Terway's shared-address controller, which the role does not replace: it has "
            f"{' and '.join(causes)}, "
            f"and the label {names.EXCLUSIVE_MODE}=eniOnly is missing from {join_names(shared)}. "
            "New pods there would get no address. Keep Terway's control plane, or use only agents with their own "
            "pools, or only eniOnly nodes with eni_node_capacity=true."
        )


def missing_records(view: View, catalog: Catalog) -> list[Finding]:
    """Returns a failure for each node whose agent waits for a Node record that nobody will write."""
    if catalog.settings.node_capacity or not _agents_read_records(catalog):
        return []
    message = (
        "It has no Node record, and with ipam_type: crd its agent starts no pod. Set eni_node_capacity=true. "
        "The account from deploy/ then needs deploy/runners/eni/node-capacity."
    )
    records = view.live[NODE_RECORD]
    lasting = {ref.name for ref, record in records.items() if "deletionTimestamp" not in record["metadata"]}
    return [failure(str(Ref(NODE, host.name)), message) for host in _served(view) if host.name not in lasting]


def _agents_read_records(catalog: Catalog) -> bool:
    # An agent chooses this before it reads its node's own config.
    return catalog.agent_config().get("ipam_type") == "crd"


def _served(view: View) -> list[Host]:
    return [host for host in map(Host.of, view.live[NODE].values()) if not host.ignored]
