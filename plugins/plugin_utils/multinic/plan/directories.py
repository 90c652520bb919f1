"""Where a node's files and leases are. Its record and its HostInterface know that better than a run's variables."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from ....module_utils.contract import NodeFacts
from ...engine.kube.objects import Obj
from ..model.context import Host
from ..model.ledger import Ledger
from ..model.usage import Use, count_pods

VARIABLES = {"confDir": "multinic_cni_conf_dir", "dataDir": "multinic_cni_data_dir"}


def directories_in(source: Mapping[str, Any]) -> Obj:
    """From a HostInterface's spec, or from facts."""
    return {key: source[key] for key in VARIABLES if key in source}


def wrong_directory(facts: NodeFacts, stored: Obj, uses: list[Use], has_rebooted: bool) -> str:
    """Why a node that has our pods, and shows no record, must be left alone. Empty if it has only lost its files."""
    if not uses:
        return ""
    for key, variable in VARIABLES.items():
        if stored.get(key, facts.get(key)) != facts.get(key):
            return (
                f"{variable} is {facts.get(key)}, and {count_pods(uses)} on it got their addresses with {stored[key]}. "
                "Set it back, or drain the node first."
            )
    leases = {address for addresses in facts["leases"].values() for address in addresses}
    running = [use for use in uses if use.sure_addresses]
    if not stored and not has_rebooted and running and leases.isdisjoint(a for use in running for a in use.addresses):
        return (
            f"It has {count_pods(running)} of our networks, but no record in {facts['confDir']} and no lease of theirs "
            f"in {facts['dataDir']}. Set {' and '.join(VARIABLES.values())} as they were. If the files are "
            "lost, drain the node, and name it in multinic_release_nodes for one run."
        )
    return ""


def configured_nodes(ledgers: list[Ledger], with_pools: Container[str]) -> set[str]:
    """Returns the nodes that have been sent CNI files. A network that still has pools may not have sent any."""
    return {
        block.node
        for ledger in ledgers
        if ledger.data_plane.has_cni_files and ledger.name not in with_pools
        for rail in ledger.rails
        for block in rail.blocks.values()
        if not (block.pending or block.cleaned)
    }


def unknown_directory(facts: NodeFacts, stored: Obj) -> str:
    """Returns why a configured node must be left alone, if it shows no files and its HostInterface names no place.

    Releases before 0.2 recorded none. Files left elsewhere would go on giving out its blocks after their release.
    """
    if not stored or "confDir" in stored or facts["held"] or facts["fences"]:
        return ""
    return (
        f"An earlier release gave it CNI files, and {facts['confDir']} has none. Set multinic_cni_conf_dir as it was "
        "then. If the files are lost, as after a reinstall, name the node in multinic_release_nodes for one run."
    )


def data_dir_for(network: str, host: Host, has_pods: bool) -> str:
    """The recorded one while it has leases, which host-local would give out again from another."""
    recorded = host.facts.get("dataDirs", {}).get(network)
    is_in_use = has_pods or host.facts["leases"].get(network)
    return str(recorded if recorded and is_in_use else host.facts["dataDir"])
