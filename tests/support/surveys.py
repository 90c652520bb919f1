"""Verifications with made-up answers, for fleets that are too large for the lab."""

from ansible_collections.multinic.gitops.plugins.filter import multinic as filters
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.context import Host, PlanContext
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.network_plan import NetworkPlan
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.link_diagnosis import diagnose_links
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.link_plan import LinkSettings, plan_links
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.phases import Probing
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.probe_plan import plan_probes
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.results import assemble
from tests.support.builders import network


def everything(*_packet):
    return True


def simulate(count, rails, passes=everything, interface="eth", transfer=None, rdma=None, repeats=()):
    """`passes(rail, node, peer, size)` says whether a packet gets there and back.

    `transfer(rail, sender, receiver)` gives a rate or an agent's result. `rdma(rail, node)` gives what a probe says of
    its RDMA device, or None if it has found one. `repeats` are the quarantine's pairs.
    """
    listed = [{"name": f"rail{n}", "interfaceName": f"eth{n}", "resourceName": f"rdma/rail{n}"} for n in range(rails)]
    manifest = network(subnet="172.16.0.0/12", interfaceBlock=3, hostBlock=11, **({"rails": listed} if rdma else {}))
    hosts = {
        f"gpu-{number:04}": [
            {"interfaceName": f"{interface}{rail}", "netAddress": f"10.{rail}.0.0/16"} for rail in range(rails)
        ]
        for number in range(count)
    }
    parsed, ledger = filters._read(manifest, filters.cidr_plan(manifest, hosts)["ledger"])
    context = PlanContext({name: Host(name, facts={"interfaces": nics}) for name, nics in hosts.items()})
    plans = [NetworkPlan("train", network=parsed, published=ledger.rails)]
    survey = plan_probes(plans, context, {"train": set(hosts)})
    for rail in survey.rails:
        rail.repeats = list(repeats)
    answer = {"interface": "probe0", "mtu": 9000, "addresses": ["192.0.2.1"], "missing_routes": []}

    def attach(rail, node):
        return answer | ({"rdma": rdma(rail.rail.index, int(node[4:])) or {"device": "mlx5_0"}} if rdma else {})

    attached = {name: {rail.name: attach(rail, name) for rail in survey.rails} for name in hosts}

    def echo(node, target):
        ends = int(target["rail"][-1]), int(node[4:]), int(target["peer"][4:])
        return target | {size: 0.05 if passes(*ends, size) else None for size in ("small", "full")}

    def made(node, send):
        result = transfer(int(send["rail"][-1]), int(node[4:]), int(send["peer"][4:])) if transfer else None
        return send | (result if isinstance(result, dict) else {"mbps": result})

    def reply(node, request):
        if request["phase"] == "attach":
            return {"rails": attached[node]}
        if request["phase"] == "send":
            return {"echoes": [echo(node, target) for target in request["targets"]]}
        return {"transfers": [made(node, send) for send in request["job"]["sends"]]}

    links = plan_links(survey, context.hosts, LinkSettings(bandwidth=bool(transfer)), "")
    probing = Probing(survey, {name: name for name in hosts}, links=links)
    while phase := probing.next_phase():
        probing.replies[phase.name] = {node: reply(node, request) for node, request in phase.requests.items()}
    return assemble(survey, attached, probing.echoes(), 0, diagnose_links(probing.paired_links(), probing.replies))
