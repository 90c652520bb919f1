"""The transports, by the value of multinic_transport."""

from __future__ import annotations

from collections.abc import Callable

from ...engine.hosts.matching import Visit
from ...engine.hosts.pod_objects import Settings
from ...engine.run.bytecode import cached_bytecode
from ...engine.run.driver import Driver
from ...engine.transport.pod_runner import NodePods
from ..model.kinds import NODE_PODS, ROLE
from ..model.option_types import ChooseOptions, PlanOptions
from .ansible import AnsibleTransport
from .daemon import DaemonTransport, expected_nodes
from .interface import NodeTransport


def transport_of(driver: Driver, options: PlanOptions) -> NodeTransport:
    if options["transport"] == "pod":
        with cached_bytecode():
            from .pod import PodTransport
        return PodTransport.prepare(driver, options)
    if options["transport"] == "daemon":
        return DaemonTransport()
    return AnsibleTransport(options["hosts"], options["hosts_left_out"])


def hosts_of(driver: Driver, options: ChooseOptions, inventory: Callable[[], list[Visit]]) -> list[Visit]:
    """Returns the hosts that the transport would visit, without facts."""
    if options["transport"] == "pod":
        settings = Settings(ROLE.name, image="", namespace=NODE_PODS, node_selector=options["pod_node_selector"])
        return [Visit(node) for node in NodePods(driver.client, settings).nodes()]
    if options["transport"] == "daemon":
        return [Visit(node) for node in expected_nodes(driver.look())]
    return inventory()
