"""A ledger's spec.acceptedSpec: a network's spec as JSON text, into which the API server does not look."""

from __future__ import annotations

from ....module_utils.common import parse_object
from ...engine.findings import Refusal
from ...engine.intent.schema import ANY_MAPPING, COUNT, FLAG, TEXT, TEXTS, validate
from ...engine.kube.objects import Obj


def _mapping(*required: str, **properties: Obj) -> Obj:
    return ANY_MAPPING | {"properties": properties, "required": list(required)}


def _list(items: Obj) -> Obj:
    return {"type": "array", "items": items}


_NAMES = _list(TEXT)
_HOST = _mapping(mtu=COUNT, subnet=TEXT, pointToPoint=FLAG, vfs=COUNT)
_PLUGIN = _mapping(
    "type",
    cniVersion=TEXT,
    type=TEXT,
    args=TEXTS,
    capabilities={"type": "object", "additionalProperties": FLAG},
    dns=_mapping(domain=TEXT, nameservers=_NAMES, options=_NAMES, search=_NAMES),
)
_RAIL = _mapping(
    "name",
    **dict.fromkeys(("name", "supernet", "pciAddress", "match", "deviceClass", "gateway", "resourceName"), TEXT),
    interfaceName={},
    gateways=_NAMES,
    ipam=ANY_MAPPING,
    host=_HOST,
    vlan=COUNT,
)
_EXPRESSION = _mapping("key", "operator", key=TEXT, operator=TEXT, values=_NAMES)
# The CRD's types, without its limits on values, which an earlier release may not have had.
SHAPE = _mapping(
    "plugin",
    **dict.fromkeys(("subnet", "ipv6Subnet", "ipam", "dataPlane", "deviceClass"), TEXT),
    capacity=_mapping("nodes", "rails", nodes=COUNT, rails=COUNT),
    multiNICIPAM=FLAG,
    plugin=_PLUGIN,
    chainedPlugins=_list(_mapping("type", type=TEXT)),
    sourceRouting=FLAG,
    host=_HOST,
    vlan=COUNT,
    masterNets=_NAMES,
    rails=_list(_RAIL),
    rdmaDevicePlugin=_mapping(
        "enabled", enabled=FLAG, shares=COUNT, image=TEXT, imagePullSecrets=_list(_mapping("name", name=TEXT))
    ),
    nodeSelector=TEXTS,
    pinnedBlocks=_list(_mapping("node", node=TEXT, hostIndex=COUNT, podCIDR=TEXT)),
    namespaces=_NAMES,
    namespaceSelector=_mapping(matchLabels=TEXTS, matchExpressions=_list(_EXPRESSION)),
    admission=_mapping(expandedBy=TEXT, globalNamespace=TEXT, requireReadyNode=FLAG),
    attachPolicy=_mapping("strategy", strategy=TEXT, target=TEXT),
)


def parse_accepted(text: str | None) -> Obj:
    """Returns the spec, or an empty one if the text holds none. Raises a ValueError if it has the wrong shape."""
    spec = parse_object(text)
    try:
        # A manifest's loose values are converted before they are stored, so any that is left is an edit.
        is_sound = not spec or validate(spec, SHAPE, "spec") == spec
    except (Refusal, RecursionError):
        is_sound = False
    if not is_sound:
        raise ValueError("spec.acceptedSpec is not the spec of a MultiNicNetwork")
    return spec
