"""What people do to a PaperSite, as steps for tables of advice.

A step is a function of the site, a list of steps, or a mapping of new fields for the network train.
"""

import json
import re
from dataclasses import replace

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import blocks, plugin
from tests.support.paper_site import PaperSite

NODES = ("node-1", "node-2", "node-3")
DAEMON, NODE_PLANE = {"dataPlane": "daemon"}, {"dataPlane": "node"}
WHEREABOUTS = {"ipam": {"type": "whereabouts", "range": "10.8.0.0/16"}}
INLINE = {"dataPlane": "inline"} | WHEREABOUTS
NETS = ["10.0.1.0/24", "10.0.2.0/24"]


def advice(*cases):
    """Parametrizes a test with (words of the message, what provokes it, a way to follow it, another way, ...)."""
    return pytest.mark.parametrize("case", cases, ids=[case[0] for case in cases])


def follow(words, cause, *ways):
    """After each way and one run, the message is gone, nothing fails, and every network is Ready."""
    provoked = PaperSite()
    take(provoked, [cause, run])
    assert words in provoked.said()
    assert not re.search(r"multinic\.gitops\.multinic\b|main (playbook|job)", provoked.said()), "it advises itself"
    assert ways
    for number, way in enumerate(ways, start=1):
        site = provoked.copy()
        take(site, [way, succeed])
        assert (number, site.unready()) == (number, {})
        assert words not in site.said(), f"way {number}"


def take(site, step):
    if isinstance(step, list):
        for one in step:
            take(site, one)
    else:
        (edit("train", **step) if isinstance(step, dict) else step)(site)


def run(site):
    site.run()


def succeed(site):
    site.run()
    assert [one.message for one in site.findings if one.fails] == []


def edit(name, **fields):
    """Adds the network if need be. None takes a field out."""
    return lambda site: site.networks.update({name: site.networks.get(name, {}) | fields})


def other(**fields):
    """A second network."""
    return edit("other", **{"subnet": "10.9.0.0/16"} | fields)


def remove(name="train"):
    return lambda site: site.networks.pop(name)


def rename(old, new):
    return lambda site: site.networks.update({new: site.networks.pop(old)})


def anew(**fields):
    """Removes train, runs, and adds it again with these fields."""

    def step(site):
        earlier = site.networks.pop("train")
        succeed(site)
        site.networks["train"] = earlier | fields

    return step


def manifest(document, is_there=True):
    name = document["metadata"]["name"]
    return lambda site: site.manifests.update({name: document}) if is_there else site.manifests.pop(name)


def using(kind, **args):
    return {"plugin": plugin(kind, **args)}


def rails(first=None, second=None, **both):
    """eth1 and eth2 by name, with further fields for each and for both. None takes a field out."""
    listed = [
        {"name": f"rail{index}", "interfaceName": f"eth{index + 1}"} | both | (own or {})
        for index, own in enumerate((first, second))
    ]
    return {"rails": [{key: value for key, value in rail.items() if value is not None} for rail in listed]}


def variables(**values):
    return lambda site: site.variables.update(values)


ALLOW_RENUMBER, ALLOW_REMOVAL = variables(allow_renumber=["train"]), variables(allow_removal_in_use=["train"])


def setting(**attributes):
    """Such as `unreachable` and `left_out`."""
    return lambda site: vars(site).update(attributes)


def nic(name, *nodes, **facts):
    """Adds or changes a NIC, on all nodes unless some are named. In an address, {} is the node's number."""

    def step(site):
        for node in nodes or list(site.machines):
            own, nics = dict(facts), site.machines[node].nics
            if "addresses" in own:
                own["addresses"] = [text.format(node[-1]) for text in own["addresses"]]
            site.machines[node] = replace(site.machines[node], nics=nics | {name: nics.get(name, {}) | own})

    return step


def both_nics(*nodes, **facts):
    return [nic(name, *nodes, **facts) for name in ("eth1", "eth2")]


def rename_nic(old, new, node):
    """None takes it out."""

    def step(site):
        nics = {new if name == old else name: own for name, own in site.machines[node].nics.items()}
        nics.pop(None, None)
        site.machines[node] = replace(site.machines[node], nics=nics)

    return step


def facts(*nodes, **found):
    def step(site):
        for node in nodes or list(site.machines):
            site.machines[node] = replace(site.machines[node], facts=site.machines[node].facts | found)

    return step


def wipe(node):
    """The machine loses its files and records."""
    return lambda site: site.machines.update({node: replace(site.machines[node], records={})})


def join(*numbers):
    return [lambda site, number=number: site.add_node(number) for number in numbers]


def scrap(node):
    """The Node is deleted and the machine taken out of the inventory, with no clean-up."""
    return [delete(kinds.NODE, node), lambda site: site.machines.pop(node)]


def create(kind, name, namespace="", **body):
    return lambda site: site.put(kind, kind.new(name, namespace, **body))


def delete(kind, name, namespace=""):
    return lambda site: site.objects.pop(Ref(kind, name, namespace))


def patch(kind, name, namespace="", **fields):
    """A merge patch."""

    def merged(old, new):
        both = old | {
            key: merged(old.get(key) or {}, one) if isinstance(one, dict) else one for key, one in new.items()
        }
        return {key: value for key, value in both.items() if value is not None}

    return lambda site: site.put(kind, merged(site.get(kind, name, namespace), fields))


def label(node, **labels):
    return patch(kinds.NODE, node, metadata={"labels": labels})


def offer(*resources):
    """What the kubelets report once a device plugin has registered."""
    amounts = {"cpu": "8"} | dict.fromkeys(resources, "8")
    return [patch(kinds.NODE, node, status={"allocatable": amounts}) for node in NODES]


def nad(name, namespace="default", **config):
    """Someone else's."""
    return create(kinds.NAD, name, namespace, spec={"config": json.dumps({"type": "macvlan"} | config)})


def pod(asks="train-0", node="node-1", namespace="default", address=None):
    """A running pod. Unless it is given an address, it has one from its node's first block of train."""

    def step(site):
        block = "" if address else blocks(site.get(kinds.LEDGER, "train"))[0, node]
        own = address or (block.rpartition(".")[0] + ".9" if block else "10.8.0.9")
        status = json.dumps([{"name": f"{namespace}/{asks}", "ips": [own]}])
        marks = {kinds.NETWORKS_ANNOTATION: asks, kinds.STATUS_ANNOTATIONS[0]: status}
        body = {"spec": {"nodeName": node, "containers": []}, "status": {"phase": "Running"}}
        site.put(kinds.POD, {"metadata": {"name": f"on-{node}", "namespace": namespace, "annotations": marks}, **body})

    return step


def stop_pods(site):
    site.objects = {ref: obj for ref, obj in site.objects.items() if ref.kind != kinds.POD}
