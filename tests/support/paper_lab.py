"""A PaperSite that is driven and read like a Site, for tests of what only the planner decides.

Its nodes are laid out as the lab's. Their links and routes are made up, and the real discovery describes them.
"""

import itertools
import json
from dataclasses import replace
from pathlib import Path

from ansible_collections.multinic.gitops.plugins.module_utils.discovery import describe
from ansible_collections.multinic.gitops.plugins.module_utils.netlink import Hop, Link, Route
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref, labels_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.admission import MUTATING_KINDS
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import Report
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.role import View
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.context import RoleVariables
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.plan import planner
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.rollout.quick import current_hosts
from tests.support.builders import blocks
from tests.support.cluster import Result
from tests.support.converging import Converging, assert_no_overlap
from tests.support.paper_site import NOW, Machine, PaperSite
from tests.support.paper_steps import NODES, facts, patch, scrap, take

# As in lab.fabric.two_rails.
TWO_RAILS = {"node-1": ("eth1", "eth2"), "node-2": ("ens5f0", "ens5f1"), "node-3": ("enp9s0", "enp3s0")}
_NO_SYSFS = Path("/nonexistent")


class Kernel:
    """A node's links by name, and its default routes, the best first."""

    def __init__(self, number):
        self.number, self.links, self.routes, self._serial = number, {}, [], itertools.count(2)

    def plug(self, name, *addresses, **fields):
        index = next(self._serial)
        mac = f"02:00:00:00:{self.number:02x}:{index:02x}"
        self.links[name] = Link(index, name, mac, addresses=addresses, **{"kind": "veth"} | fields)

    def change(self, nic, **fields):
        """`name` renames it."""
        link = self.links.pop(nic)._replace(**fields)
        self.links[link.name] = link

    def default_route(self, nic, gateway=""):
        self.routes = [Route("0.0.0.0/0", (Hop(self.links[nic].number, gateway),))]

    def nics(self):
        described = describe(list(self.links.values()), self.routes, _NO_SYSFS)
        return {nic["interfaceName"]: nic for nic in described["interfaces"]}


class _DescribedMachine(Machine):
    def _nic(self, name, own, wanted):
        # Discovery has chosen the node's own address already.
        return super()._nic(name, own, wanted) if wanted else own


class PaperLab(Converging):
    def __init__(self, *names):
        self.paper, self.kernels = PaperSite(), {}
        take(self.paper, [scrap(node) for node in NODES])
        # As the tests' shared API server.
        self.paper.networks, self.paper.missing = {}, MUTATING_KINDS
        for name in names:
            self.add_node(name)

    @classmethod
    def two_rails(cls):
        site = cls()
        for number, (name, nics) in enumerate(TWO_RAILS.items(), start=1):
            kernel = site.add_node(name, rails=())
            for rail, nic in enumerate(nics, start=1):
                kernel.plug(nic, f"10.0.{rail}.{number}/24")
        return site

    def add_node(self, name, rails=(1, 2)):
        number = len(self.kernels) + 1
        kernel = self.kernels[name] = Kernel(number)
        kernel.plug("mgmt0", f"10.99.0.{number}/24")
        kernel.default_route("mgmt0", "10.99.0.254")
        for rail in rails:
            kernel.plug(f"eth{rail}", f"10.0.{rail}.{number}/24")
        self.paper.machines[name] = _DescribedMachine(name, {}, {"isConfDirInMemory": True})
        self.register(name)
        return kernel

    def register(self, name, address=None):
        """Only the Node. One that has no machine needs an address."""
        address = address or f"10.99.0.{self.kernels[name].number}"
        status = {"addresses": [{"type": "InternalIP", "address": address}]}
        self.paper.put(kinds.NODE, kinds.NODE.new(name, status=status))

    def delete_node(self, name):
        self.delete(kinds.NODE, name)

    def add_pod(self, name, node, networks, addresses=()):
        marks = {kinds.NETWORKS_ANNOTATION: networks}
        if addresses:
            marks[kinds.STATUS_ANNOTATIONS[0]] = json.dumps([{"name": f"default/{networks}", "ips": addresses}])
        metadata = {"name": name, "namespace": "default", "annotations": marks}
        self.paper.put(kinds.POD, {"metadata": metadata, "spec": {"nodeName": node, "containers": []}})

    def delete(self, kind, name, namespace=""):
        del self.paper.objects[Ref(kind, name, namespace)]

    def patch(self, kind, name, **fields):
        take(self.paper, patch(kind, name, **fields))

    def restore(self, ledger, status, *newer_nodes):
        """What a restore of etcd does to train: the same UIDs, and nothing of the nodes that joined since."""
        self.paper.put(kinds.LEDGER, self.get(kinds.LEDGER) | {"spec": ledger})
        self.paper.put(kinds.NETWORK, self.get(kinds.NETWORK) | {"status": status})
        for node in newer_nodes:
            self.delete_node(node)
            self.delete(kinds.HOST_INTERFACE, node)

    def set_facts(self, *nodes, **found):
        """Laid over what discovery finds, on all nodes unless some are named."""
        take(self.paper, facts(*nodes, **found))

    def run(self, *manifests, limit=None, unreachable=(), **variables):
        """The result's `writes` and `changes` have each object that was written, and each node that got an order.

        Its `batches` has those nodes as one batch.
        """
        paper = self.paper
        paper.manifests, paper.variables, paper.unreachable = dict(enumerate(manifests)), variables, set(unreachable)
        paper.left_out = set() if limit is None else paper.machines.keys() - set(limit)
        for name, kernel in self.kernels.items():
            paper.machines[name] = replace(paper.machines[name], nics=kernel.nics())
        before = paper.copy()
        # As on a Site, a host that is left out and has no Node is in no inventory.
        unlisted = {name: paper.machines.pop(name) for name in paper.left_out if not self.get(kinds.NODE, name)}
        paper.left_out = paper.left_out - unlisted.keys()
        paper.run()
        paper.machines |= unlisted
        refs = before.objects.keys() | paper.objects.keys()
        writes = [ref for ref in refs if before.objects.get(ref) != paper.objects.get(ref)]
        ordered = [name for name, machine in paper.machines.items() if machine is not before.machines[name]]
        report = Report(findings=paper.findings)
        report.counts.update(map(str, writes + ordered))
        return Result(report, [sorted(ordered)] if ordered else [], writes)

    def due_in_quick_mode(self):
        """The hosts that a quick run with no visits to spare would visit, if no manifest has changed."""
        live = {kind: self.paper.read(kind) for kind in kinds.ROLE.reads}
        view = View(live, live[kinds.NETWORK], {}, {}, frozenset(), NOW, missing=self.paper.missing)
        planned = planner.plan(view, [], RoleVariables(hosts_left_out=1))
        current = current_hosts(view, planned, [Visit(name) for name in self.kernels])
        return [name for name in self.kernels if name not in current]

    def get(self, kind, name="train", namespace=""):
        return self.paper.objects.get(Ref(kind, name, namespace))

    def status(self, name="train"):
        return self.get(kinds.NETWORK, name)["status"]

    def ready(self):
        return next(one for one in self.status()["conditions"] if one["type"] == "Ready")

    def blocks(self, retired=False):
        return blocks(self.get(kinds.LEDGER), retired)

    def labels(self, node):
        return labels_of(self.get(kinds.NODE, node))

    def nads(self):
        return sorted(f"{ref.namespace}/{ref.name}" for ref in self.paper.read(kinds.NAD))

    def order(self, node):
        """The last that the node got for train."""
        return self.paper.machines[node].records["train"]

    def files(self, node):
        """What its orders hold, by each file's name without the suffix."""
        orders = self.paper.machines[node].records.values()
        return {name: config for order in orders for name, config in order.get("files", {}).items()}

    def routes(self, node):
        orders = self.paper.machines[node].records.values()
        return [(order["routing"], order["peers"]) for order in orders if order.get("routing")]

    def assert_no_address_is_out_twice(self):
        """In train's ledger, and in the nodes' orders."""
        assert_no_overlap([self.get(kinds.LEDGER)], [self.files(node) for node in self.kernels])
