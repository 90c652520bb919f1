"""Node groups to pools: the sets of nodes that each get an exporter."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ...module_utils.contract import digest
from ..engine.findings import LABEL_RULE, NAME_RULE, Refusal, join_names, suggest
from ..engine.kube.objects import Obj, annotations_of, labels_of
from ..engine.kube.platform import HYPERSHIFT, KUBERNETES
from ..engine.kube.selectors import check_selector, selects
from .context import LABEL, Context, Operand
from .durations import format_duration, parse_duration
from .kinds import MACHINE_GROUP, NODE_POOL_LABEL, POOL

INVALID_GROUPS = "ValidationErrorUnderNodeGroups"
MANY_POOLS = "config.node.openshift-kni.io/multiple-pools-per-tree"
NODE_ROLE = "node-role.kubernetes.io/"
MAX_ANNOTATIONS = 8
_POOL_LABEL = f"pools.operator.{MACHINE_GROUP}/"
_LABEL_VALUE = r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?"
_LABEL_KEY = rf"({LABEL}(\.{LABEL})*/)?(?=.){_LABEL_VALUE}"


@dataclass(frozen=True)
class Pool:
    name: str
    # A label selector for its nodes.
    nodes: Obj
    # The group's `config`, with the defaults.
    config: Obj
    annotations: dict[str, str]
    # Empty on platforms that have none.
    machine_pool: Obj = field(default_factory=dict)


def find_pools(context: Context, intent: Obj, operand: Operand) -> list[Pool]:
    pools: dict[str, Pool] = {}
    claims: dict[str, str] = {}
    for position, group in enumerate(intent["spec"].get("nodeGroups", ())):
        path = f"spec.nodeGroups[{position}]"
        _check_group(context, group, path)
        config, found = _config(group, path), _resolve(context, group, path, operand)
        if len(found) > 1 and annotations_of(intent).get(MANY_POOLS) != "enabled":
            names = join_names(name for name, _nodes, _machine_pool in found)
            fix = f"Give each a group of its own, or annotate the resource with {MANY_POOLS}: enabled."
            operand.fail(INVALID_GROUPS, f"{path} matches several MachineConfigPools: {names}. {fix}")
        for name, nodes, machine_pool in found:
            if claims.setdefault(name, path) != path:
                raise Refusal(f"{claims[name]} and {path} both select the pool {name}. Keep one of them.")
            pools[name] = Pool(name, nodes, config, group.get("annotations", {}), machine_pool)
    if not context.offline:
        _check_membership(context, list(pools.values()), operand)
    return list(pools.values())


def members_of(context: Context, pool: Pool) -> set[str]:
    return {node for node, labels in context.nodes.items() if selects(pool.nodes, labels)}


def _check_group(context: Context, group: Obj, path: str) -> None:
    selectors = [key for key in ("machineConfigPoolSelector", "nodeSelector") if key in group]
    if context.platform.name == HYPERSHIFT and selectors:
        raise Refusal(f"{path}.{selectors[0]} has no meaning on HyperShift. Give poolName alone.")
    if context.platform.is_openshift and "nodeSelector" in group:
        raise Refusal(f"{path}.nodeSelector is for plain Kubernetes. On OpenShift, give poolName in its place.")
    # A name beside a nodeSelector only names the DaemonSet.
    ways = selectors + (["poolName"] if "poolName" in group and "nodeSelector" not in group else [])
    if not ways:
        other = "machineConfigPoolSelector" if context.platform.is_openshift else "nodeSelector"
        raise Refusal(f"{path} selects no nodes. Give poolName or {other}.")
    if len(ways) > 1:
        raise Refusal(f"{path} has {' and '.join(ways)}. Keep one.")
    name = group.get("poolName", "unnamed")
    if len(name) > 63 or not re.fullmatch(rf"{LABEL}(\.{LABEL})*", name):
        raise Refusal(f"{path}.poolName is {name[:80]!r}. Use {NAME_RULE}.")
    if len(group.get("annotations", ())) > MAX_ANNOTATIONS:
        raise Refusal(f"{path}.annotations has {len(group['annotations'])} entries. Keep at most {MAX_ANNOTATIONS}.")
    for key in selectors:
        _check_labels(group[key], f"{path}.{key}")


def _check_labels(selector: Obj, path: str) -> None:
    check_selector(selector, path)
    terms = [
        (term["key"], value) for term in selector.get("matchExpressions", ()) for value in term.get("values") or [""]
    ]
    for key, value in (*selector.get("matchLabels", {}).items(), *terms):
        if not re.fullmatch(_LABEL_KEY, key) or not re.fullmatch(_LABEL_VALUE, value):
            raise Refusal(f"{path} has {key[:80]!r}: {value[:80]!r}. In labels, use {LABEL_RULE}.")


def _config(group: Obj, path: str) -> Obj:
    by_old_switch = {True: "Disabled", False: "Enabled", None: "EnabledExclusiveResources"}
    config = {
        "podsFingerprinting": by_old_switch[group.get("disablePodsFingerprinting")],
        "infoRefreshMode": "Periodic",
        "infoRefreshPeriod": "10s",
        "infoRefreshPause": "Disabled",
        **group.get("config", {}),
    }
    period = parse_duration(config["infoRefreshPeriod"], f"{path}.config.infoRefreshPeriod")
    if not period and config["infoRefreshMode"] == "Periodic":
        raise Refusal(f"{path}.config.infoRefreshPeriod is 0, so nothing would refresh. Give a period, such as 10s.")
    for position, toleration in enumerate(config.get("tolerations", ())):
        _check_toleration(toleration, f"{path}.config.tolerations[{position}]")
    return config | {"infoRefreshPeriod": format_duration(period)}


def _check_toleration(toleration: Obj, path: str) -> None:
    """The API server would refuse only the DaemonSet, after all else is written."""
    for key, choices in (
        ("operator", ("Equal", "Exists")),
        ("effect", ("NoSchedule", "PreferNoSchedule", "NoExecute")),
    ):
        if toleration.get(key) and toleration[key] not in choices:
            raise Refusal(f"{path}.{key} cannot be {toleration[key]!r}. {suggest(toleration[key], choices)}")
    _check_labels({"matchLabels": {toleration.get("key") or "any": toleration.get("value", "")}}, path)
    if toleration.get("operator") == "Exists" and toleration.get("value"):
        raise Refusal(f"{path} has a value and the operator Exists. Remove the value.")
    if toleration.get("operator") != "Exists" and not toleration.get("key"):
        without = " and no value" if toleration.get("value") else ""
        raise Refusal(f"{path} has no key. Give one, or the operator Exists{without}.")
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        raise Refusal(f"{path} has tolerationSeconds. Give it the effect NoExecute.")


def _resolve(context: Context, group: Obj, path: str, operand: Operand) -> list[tuple[str, Obj, Obj]]:
    """Each pool's name, node selector and MachineConfigPool."""
    name = group.get("poolName", "")
    selector: Obj = group.get("nodeSelector") or group.get("machineConfigPoolSelector") or {}
    if context.platform.name == HYPERSHIFT:
        return [(name, {"matchLabels": {NODE_POOL_LABEL: name}}, {})]
    if context.platform.name == KUBERNETES:
        role = name or _standard_pool(selector)
        if "nodeSelector" not in group and role:
            return [(role, {"matchExpressions": [{"key": NODE_ROLE + role, "operator": "Exists"}]}, {})]
        return [(name or f"group-{digest(selector)[:8]}", selector, {})]
    known = {ref.name: pool for ref, pool in context.view.live[POOL].items()}
    if context.offline and not known and (assumed := name or _standard_pool(selector)):
        operand.warn(f"No MachineConfigPool is among the manifests, so {assumed} is taken to be {NODE_ROLE}{assumed}.")
        return [(assumed, {"matchLabels": {NODE_ROLE + assumed: ""}}, _usual_pool(assumed))]
    found = sorted(key for key, pool in known.items() if (key == name if name else selects(selector, labels_of(pool))))
    if not found:
        fix = (
            f"There are: {join_names(known)}."
            if known
            else "There is none. On plain Kubernetes, leave numa_platform unset."
        )
        raise Refusal(f"{path} matches no MachineConfigPool. {fix}")
    for key in found:
        # To the machine config operator an empty selector means no node. In a DaemonSet it would mean all.
        if not any((known[key].get("spec", {}).get("nodeSelector") or {}).values()):
            raise Refusal(f"{path} selects MachineConfigPool {key}, which has no spec.nodeSelector. Give it one.")
    return [(key, known[key]["spec"]["nodeSelector"], known[key]) for key in found]


def _standard_pool(selector: Obj) -> str:
    """The pool that a selector names by OpenShift's own label for it, if that is all it does."""
    keys = list(selector.get("matchLabels", ()))
    name = keys[0].removeprefix(_POOL_LABEL) if len(keys) == 1 and not selector.get("matchExpressions") else ""
    return name if re.fullmatch(LABEL, name) and name != keys[0] else ""


def _usual_pool(name: str) -> Obj:
    return POOL.new(name, spec={"machineConfigSelector": {"matchLabels": {f"{MACHINE_GROUP}/role": name}}})


def _check_membership(context: Context, pools: list[Pool], operand: Operand) -> None:
    members = {pool.name: members_of(context, pool) for pool in pools}
    shared = defaultdict(list)
    for node in context.nodes:
        shared[tuple(name for name, nodes in members.items() if node in nodes)].append(node)
    for pool in pools:
        if not members[pool.name]:
            keys = [
                *pool.nodes.get("matchLabels", ()),
                *(term["key"] for term in pool.nodes.get("matchExpressions", ())),
            ]
            operand.warn(
                f"The pool {pool.name} has no node, so no exporter runs. It goes by: {join_names(keys) or 'nothing'}."
            )
    for names, nodes in shared.items():
        if len(names) > 1:
            operand.warn(
                f"{join_names(nodes)}: in the pools {join_names(names)}. A node runs one exporter, "
                "so the others stay Pending. "
                "Make the groups disjoint."
            )
