"""Which networks take a verification's probe."""

from __future__ import annotations

from ....module_utils.contract import PROBED_PLUGINS
from .network import Network


def probe_obstacle(network: Network) -> str:
    """Returns why only real pods can test the network, or nothing."""
    if network.plugin_type not in PROBED_PLUGINS:
        return f"a probe cannot attach with {network.plugin_type}"
    if not network.has_blocks and network.args.get("mode", "").startswith("l3"):
        return "nothing routes to a probe on ipvlan l3 with another IPAM"
    return ""
