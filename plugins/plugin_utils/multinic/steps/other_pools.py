"""Read the pools of nv-ipam and Spiderpool, in a cluster that uses them."""

from __future__ import annotations

from dataclasses import replace

from ...engine.api.client import Client
from ...engine.api.snapshot import read_cluster
from ...engine.role import View
from ..model.kinds import NAD, NETWORK, OTHER_POOLS


def with_other_pools(client: Client, view: View) -> View:
    """An IPAM that no NAD and no network mentions costs no request, and needs no permission."""
    texts = {str(nad.get("spec", {}).get("config")) for nad in view.live[NAD].values()}
    texts |= {str(obj["spec"]) for ref, obj in view.intent.items() if ref.kind == NETWORK}
    kinds = tuple(kind for kind, ipam_type in OTHER_POOLS.items() if any(ipam_type in text for text in texts))
    pools, _missing = read_cluster(client, kinds, [])
    return replace(view, live=view.live | {kind: pools[kind] for kind in kinds})
