"""The CNI plugins that a network asks for, checked and typed as CNI wants them."""

from __future__ import annotations

from ...module_utils.contract import PLUGIN_NAME
from ..engine.findings import Refusal, suggest
from ..engine.objects import Obj
from ..engine.schema import conform

_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
_MTU = {"type": "integer", "minimum": 0}
_ARGS: dict[str, Obj] = {
    "macvlan": {"mode": {"type": "string", "enum": ["bridge", "private", "vepa", "passthru"]}, "mtu": _MTU},
    "ipvlan": {"mode": {"type": "string", "enum": ["l2", "l3", "l3s"]}, "mtu": _MTU},
    "ipoib": {},
}
_NEEDS_OTHER_DATA_PLANE = ("sriov", "mellanox", "host-device", "aws-ipvlan")
# Configuration lists came with 0.3.0.
_CNI_VERSIONS = ("0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")


def main_plugin(plugin: Obj) -> Obj:
    """Everything but the node's own NIC and block."""
    kind, args = plugin["type"], plugin.get("args", {})
    if kind not in _ARGS:
        hint = f"This version serves {', '.join(_ARGS)}." if kind in _NEEDS_OTHER_DATA_PLANE else suggest(kind, _ARGS)
        raise Refusal(f"spec.plugin.type cannot be {kind!r}. {hint}")
    if plugin["cniVersion"] not in _CNI_VERSIONS:
        raise Refusal(f"spec.plugin.cniVersion is {plugin['cniVersion']!r}. Use one of: {', '.join(_CNI_VERSIONS)}.")
    if "master" in args:
        raise Refusal("spec.plugin.args.master is set, but each rail has its own. Use spec.rails[].interfaceName.")
    if args and not _ARGS[kind]:
        raise Refusal(f"spec.plugin.args is set, but {kind} takes none. Remove it.")
    typed = conform(args, {"type": "object", "properties": _ARGS[kind]}, "spec.plugin.args")
    return {"type": kind, **typed, **{key: plugin[key] for key in ("capabilities", "dns") if plugin.get(key)}}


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
        sysctl = {"sysctl": conform(plugin["sysctl"], _TEXTS, f"{field}.sysctl")} if "sysctl" in plugin else {}
        chain.append(plugin | sysctl)
    if spec.get("sourceRouting") and not any(plugin["type"] == "sbr" for plugin in chain):
        chain.append({"type": "sbr"})
    return tuple(chain)
