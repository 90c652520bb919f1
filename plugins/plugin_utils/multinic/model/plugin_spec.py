"""The CNI plugins that a network asks for, checked and typed as CNI wants them."""

from __future__ import annotations

from ....module_utils.contract import PLUGIN_NAME
from ...engine.findings import Refusal, suggest
from ...engine.intent.schema import COUNT, FLAG, TEXT, TEXTS, validate
from ...engine.kube.objects import Obj

# What the SR-IOV operator's objects take, and the plugin does not.
SRIOV_POLICY_ARGS: Obj = {"numVfs": COUNT, "priority": COUNT, "mtu": COUNT, "isRdma": FLAG, "needVhostNet": FLAG}
SRIOV_NETWORK_ARGS = dict.fromkeys(("vlan", "vlanQoS", "minTxRate", "maxTxRate"), COUNT)
_DOMAIN = TEXT | {"pattern": r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"}
_ARGS: dict[str, Obj] = {
    "macvlan": {"mode": TEXT | {"enum": ["bridge", "private", "vepa", "passthru"]}, "mtu": COUNT},
    "ipvlan": {"mode": TEXT | {"enum": ["l2", "l3", "l3s"]}, "mtu": COUNT},
    "aws-ipvlan": {"mode": TEXT, "mtu": COUNT, "primaryIP": TEXT, "podIP": TEXT},
    "sriov": SRIOV_POLICY_ARGS
    | SRIOV_NETWORK_ARGS
    | {"resourceName": TEXT, "resourcePrefix": _DOMAIN, "spoofchk": FLAG, "trust": FLAG},
    "mellanox": {},
    "host-device": {},
    "ipoib": {},
}
# Configuration lists came with 0.3.0.
CNI_VERSIONS = ("0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")


def plugin_args(plugin: Obj, for_daemon: bool) -> tuple[Obj, list[str]]:
    """The arguments with their types, and what upstream's leniency has let pass."""
    kind, args = plugin["type"], plugin.get("args", {})
    if kind not in _ARGS:
        raise Refusal(f"spec.plugin.type cannot be {kind!r}. {suggest(kind, _ARGS)}")
    if plugin["cniVersion"] not in CNI_VERSIONS:
        raise Refusal(f"spec.plugin.cniVersion is {plugin['cniVersion']!r}. Use one of: {', '.join(CNI_VERSIONS)}.")
    if for_daemon:
        return _as_upstream_reads(kind, args)
    if "master" in args:
        raise Refusal("spec.plugin.args.master is set, but each rail has its own. Use spec.rails[].interfaceName.")
    if args and not _ARGS[kind]:
        raise Refusal(f"spec.plugin.args is set, but {kind} takes none. Remove it.")
    return _typed(args, _ARGS[kind]), []


def _as_upstream_reads(kind: str, args: Obj) -> tuple[Obj, list[str]]:
    # A network that runs under the operator must mean the same under us, mistakes and all.
    known = _ARGS[kind] | ({"master": TEXT} if kind.endswith("vlan") else {})
    typed: Obj = {}
    ignored_errors = []
    for name, value in args.items():
        wanted = known.get(name, {}).get("type")
        try:
            flag = (
                {"1": "true", "t": "true", "0": "false", "f": "false"}.get(value.lower())
                if wanted == "boolean"
                else None
            )
            typed |= _typed({name: flag or value}, known)
        except Refusal as refusal:
            ignored_errors.append(str(refusal))
            typed |= {name: {"string": value, "integer": 0, "boolean": False}[wanted]} if wanted else {}
    return typed, ignored_errors


def _typed(args: Obj, properties: Obj) -> Obj:
    return dict(validate(args, {"type": "object", "properties": properties}, "spec.plugin.args"))


def chained_plugins(spec: Obj) -> tuple[Obj, ...]:
    chain = []
    for position, plugin in enumerate(spec.get("chainedPlugins", ())):
        field = f"spec.chainedPlugins[{position}]"
        ipam = plugin.get("ipam")
        if not PLUGIN_NAME.fullmatch(plugin["type"]):
            raise Refusal(f"{field}.type is {plugin['type']!r}. Give a plugin's name, such as tuning, without a path.")
        if ipam is not None:
            raise Refusal(f"{field}.ipam is set, but addresses come from the network's own blocks. Remove it.")
        # tuning takes only text, and people write these as numbers.
        sysctl = {"sysctl": validate(plugin["sysctl"], TEXTS, f"{field}.sysctl")} if "sysctl" in plugin else {}
        chain.append(plugin | sysctl)
    if spec.get("sourceRouting") and not any(plugin["type"] == "sbr" for plugin in chain):
        chain.append({"type": "sbr"})
    return tuple(chain)
