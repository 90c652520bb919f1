"""The workloads whose next pods a denial would turn away. A CronJob between its runs has no pod to show that."""

from __future__ import annotations

from collections import defaultdict

from ...engine.kube.objects import Obj, Ref, Snapshot, labels_of
from ...engine.plan.admission import VALIDATING_KINDS
from ...engine.role import View
from ..model.accepted_spec import parse_accepted
from ..model.cni_config import NETWORK_LABEL
from ..model.kinds import LEDGER, NAD, NETWORK, WORKLOAD_KINDS
from ..model.tenancy import Tenancy, global_namespace, named_global_namespace
from ..model.usage import Usage, Use
from .in_force import DenialInForce


def template_usage(live: Snapshot) -> Usage:
    """Returns what the pod templates of the listed workloads ask for."""
    return Usage(
        obj | {"metadata": obj["metadata"] | {"name": f"{ref.name} ({kind.name})"}, "nodeName": "", "phase": ""}
        for kind in WORKLOAD_KINDS
        for ref, obj in live.get(kind, {}).items()
    )


def namespaces_at_stake(view: View, in_force: DenialInForce) -> dict[str, set[str]]:
    """Returns, by network, the namespaces that the run may come to deny. There are none once nothing is held back."""
    if not view.serves(VALIDATING_KINDS[0]):
        return {}
    specs = [(ref.name, obj["spec"]) for ref, obj in view.intent.items() if ref.kind == NETWORK]
    specs += [(ref.name, _accepted(view.live, ref.name)) for ref in view.live[LEDGER]]
    homes, names = _homes(view.live), {ref.name for ref in view.live[NAD]}
    found: dict[str, set[str]] = defaultdict(set)
    for name, spec in specs:
        leaves_daemon = spec.get("dataPlane") == "node" and name in names
        if (name in homes or leaves_daemon) and not Tenancy.of(spec).is_open:
            found[name] |= in_force.lost_under(name, Tenancy.of(spec))
    return {name: namespaces for name, namespaces in found.items() if namespaces}


def templates_at_stake(view: View, in_force: DenialInForce) -> dict[str, list[Use]]:
    """Returns, by network, the templates in those namespaces whose pods would start on it today."""
    if not any(view.live.get(kind) for kind in WORKLOAD_KINDS):
        return {}
    usage, homes, found = template_usage(view.live), _homes(view.live), defaultdict(list)
    for network, namespaces in namespaces_at_stake(view, in_force).items():
        spec = _accepted(view.live, network)
        # Once the network is a list, only a hold keeps the global NADs behind its name.
        shared = named_global_namespace(spec) if in_force.covers(network) else global_namespace(spec)
        for use in (use for use in usage.of(network) if use.home in namespaces):
            if namespace := _serving_namespace(view.live, network, use, homes.get(network, set()), shared):
                found[network].append(use._replace(namespace=namespace, is_template=True))
    return dict(found)


def _serving_namespace(live: Snapshot, network: str, use: Use, homes: set[str], shared: str) -> str:
    """Returns the namespace of the NADs through which a pod would get the network, or nothing."""
    if nad := live[NAD].get(Ref(NAD, use.nad_name(network), use.namespace)):
        is_spec_less_rail = use.rail is not None and not nad.get("spec", {}).get("config")
        return use.namespace if is_spec_less_rail or labels_of(nad).get(NETWORK_LABEL) == network else ""
    if use.rail is not None or use.in_json:
        return ""
    return next((namespace for namespace in (use.namespace, shared) if namespace in homes), "")


def _homes(live: Snapshot) -> dict[str, set[str]]:
    """Returns, by network, the namespaces that have its rails' NADs."""
    found = defaultdict(set)
    for ref, nad in live[NAD].items():
        network = labels_of(nad).get(NETWORK_LABEL)
        if network and network != ref.name:
            found[network].add(ref.namespace)
    return dict(found)


def _accepted(live: Snapshot, network: str) -> Obj:
    try:
        return parse_accepted(live[LEDGER].get(Ref(LEDGER, network), {}).get("spec", {}).get("acceptedSpec"))
    except ValueError:
        # The planner reports a damaged ledger.
        return {}
