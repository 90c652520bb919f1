"""The admission policies, in CEL. workloads.py says the same in Python, and one table of cases tests both."""

from __future__ import annotations

from string import Formatter

from ...engine.kube.cel import json_patch, literal, named
from ...engine.kube.objects import Obj
from ..model.kinds import DEFAULT_NETWORK_ANNOTATION, NETWORKS_ANNOTATION, READY
from ..model.usage import JSON_SIGNS
from . import avoidance
from .avoidance import Avoidance
from .catalogue import Catalogue
from .expansion import (
    BAD_CHOICE,
    IN_JSON,
    LONG_INTERFACE,
    MAX_INTERFACE,
    OWN,
    RAILS_ANNOTATION,
    RAILS_PREFIX,
    UNEXPANDED,
    Expansion,
)
from .syntax import OBJECT, OWN_MEMBER, let, one_line, record
from .workloads import COUNT, ITEM

NAME = "multinic-gitops-networks"
_PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
_MARKS = "object.metadata.annotations"
_ASKED = f"{_MARKS}[?'{NETWORKS_ANNOTATION}'].orValue('')"
_PRIMARY = f"{_MARKS}[?'{DEFAULT_NETWORK_ANNOTATION}'].orValue('')"
_NAMESPACE = "string(object.metadata.namespace)"


def mutating_spec(expansions: list[Expansion], avoided: Avoidance | None = None) -> Obj:
    catalogue = Catalogue.of(expansions)
    variables = {
        "attached": "variables.entries.map(entry, entry.chosen + entry.named)",
        # A pod that names its node would be rejected there, where without the label it waits.
        "labels": f"object.spec.?nodeName.orValue('') != '' ? [] : {_of_attached('label')}",
        "missing": f"variables.labels.filter(name, object.spec.?nodeSelector[?name].orValue('') != '{READY}')",
        "devices": f"""{_of_attached("resource")}.filter(name,
            !object.spec.containers.exists(container, container.?resources.?limits[?name].hasValue()))""",
    }
    count = "string(variables.devices.filter(other, other == name).size())"
    rails = _chosen_rails(catalogue, "'net' + string(position + 1)")
    expanded = f"""variables.entries.transformList(position, entry,
        entry.chosen.size() == 0 ? entry.text : {rails}).join(',')"""
    patches = [
        f"""(variables.entries.all(entry, entry.chosen.size() == 0) ? [] : [JSONPatch{{op: 'add', value: {expanded},
            path: '/metadata/annotations/' + jsonpatch.escapeKey('{NETWORKS_ANNOTATION}')}}])""",
        _add_keys("/spec/nodeSelector", "object.spec.?nodeSelector", "variables.missing", f"'{READY}'"),
        # The API server always fills this in. Kyverno's CLI takes a manifest as it is written.
        """(variables.devices.size() == 0 || has(object.spec.containers[0].resources) ? []
            : [JSONPatch{op: 'add', path: '/spec/containers/0/resources', value: {}}])""",
        *(
            _add_keys(
                f"/spec/containers/0/resources/{section}",
                f"object.spec.containers[0].?resources.?{section}",
                "variables.devices",
                count,
            )
            for section in ("limits", "requests")
        ),
    ]
    watched: set[str] = set()
    if avoided and avoided.nads:
        asked = f"""(variables.written.map(written, string(written.name))
            + variables.entries.map(entry, entry.chosen.map(rail, string(rail.nad)).join(',')) + [{_PRIMARY}])
            .join(',').findAll('[-a-z0-9]+')"""
        variables |= avoidance.variables(avoided, asked)
        patches.append(avoidance.patch(avoided))
        watched = set().union(*avoided.nads.values())
    mutations = json_patch(one_line(" + ".join(patches)))
    names = "|".join([*(network.name for network in expansions), *sorted(watched)])
    text = f"({_ASKED} + ',' + {_PRIMARY})" if watched else _ASKED
    policy = _policy(catalogue, _mentions(text, f"({names})(-[0-9]+)?"), variables)
    # Again after webhooks, which may add the annotation. A second pass over our own change alters nothing.
    return policy | {"mutations": mutations, "reinvocationPolicy": "IfNeeded"}


def validating_spec(expansions: list[Expansion], mistakes: bool, unexpanded: bool) -> Obj:
    """It sees pods after mutation. `mistakes` are what cannot be expanded, and `unexpanded` is what could have been."""
    catalogue = Catalogue.of(expansions)
    known = {
        "network": "entry.name",
        "choice": "entry.choice",
        "key": f"('{RAILS_PREFIX}' + entry.name in {_MARKS} ? '{RAILS_PREFIX}' + entry.name : '{RAILS_ANNOTATION}')",
        "interface": "entry.interface",
        "room": f"string({MAX_INTERFACE} - entry.asked.map(rail, rail.suffix.size()).max())",
        "count": "string(entry.rails.size())",
        "nads": "entry.rails.map(rail, rail.nad).join(', ')",
        "names": "entry.rails.map(rail, rail.names[0]).join(', ')",
        "rails": _chosen_rails(catalogue, "'net1'"),
    }
    # Of two policies that deny a pod, the API server quotes either.
    has_nads = catalogue.homes.has(f"entry.name + '/' + {_NAMESPACE}")
    restriction = f"""(entry.networks[0].fields == '' || {has_nads} ? ''
        : ' The namespace must also be within ' + entry.networks[0].fields + ' of that network.')"""
    faults = [
        (mistakes, "variables.isJson", IN_JSON),
        (mistakes, "entry.asked.size() == 0", BAD_CHOICE),
        (mistakes, "entry.chosen.size() == 0", LONG_INTERFACE),
        (unexpanded, "entry.chosen.size() > 0", UNEXPANDED),
    ]
    validations = []
    for _is_checked, condition, message in (fault for fault in faults if fault[0]):
        culprits = f"variables.entries.filter(entry, entry.networks.size() > 0 && {condition})"
        parts = (
            part
            for text, name, _format, _conversion in Formatter().parse(message)
            for part in (literal(text), *([known[name]] if name else []))
        )
        validations.append(
            {
                "expression": f"{culprits}.size() == 0",
                "messageExpression": one_line(f"string({culprits}.map(entry, {' + '.join(parts)} + {restriction})[0])"),
            }
        )
    names = "|".join(network.name for network in expansions)
    return _policy(catalogue, _mentions(_ASKED, f"({names})"), {}) | {"validations": validations}


def _policy(catalogue: Catalogue, condition: str, more_variables: dict[str, str]) -> Obj:
    variables = {
        "isJson": " || ".join(f"{_ASKED}.contains({literal(sign)})" for sign in JSON_SIGNS),
        "written": f"variables.isJson ? {_json_entries()} : {_short_entries()}",
        "entries": f"variables.written.map(written, {_resolved(catalogue)})",
    }
    expressions = {name: one_line(text) for name, text in (variables | more_variables).items()}
    # Only pods that mention one of our networks get any further, and even for those an error lets the pod through.
    return {
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [_PODS]},
        "matchConditions": named({"names-a-network": one_line(condition)}),
        "variables": named(catalogue.variables | expressions),
    }


def _mentions(text: str, pattern: str) -> str:
    return f"""has({_MARKS}) && !object.spec.?hostNetwork.orValue(false)
        && {text}.matches('(^|[^-a-z0-9]){pattern}($|[^-a-z0-9])')"""


def _of_attached(field: str) -> str:
    """Returns the list of a field's values, one for each of the pod's rails that has one."""
    return f"""variables.attached.map(rails, rails.map(rail, string(rail.{field})).join(','))
        .join(',').split(',').filter(value, value != '')"""


def _short_entries() -> str:
    return f"""{_ASKED}.split(',').map(text, {{
        'text': text,
        'namespace': text.contains('/') ? text.split('/')[0].trim() : '',
        'name': text.matches('{ITEM}') ? text.find('[^/]*$').split('@')[0].trim() : '',
        'interface': text.contains('@') ? text.split('@')[1].trim() : ''}})"""


def _json_entries() -> str:
    members = f"text.substring(1).findAll({literal(OWN_MEMBER)})"

    def member(key: str) -> str:
        pattern = literal(rf'^"{key}"\s*:')
        return f"""(members.filter(member, member.matches({pattern})).map(member, member.split('"')[3]) + [''])[0]"""

    entry = f"{{'text': '', 'namespace': {member('namespace')}, 'name': {member('name')}, 'interface': ''}}"
    return f"{_ASKED}.findAll({literal(OBJECT)}).map(text, {let({'members': members}, entry)})"


def _resolved(catalogue: Catalogue) -> str:
    """Returns an entry with the rail that it names, or with its network and the rails that it gets of that."""
    here = "written.name + '/' + target"
    has_nads = catalogue.homes.has("rail.network + '/' + target")
    lookups = {
        "target": f"written['namespace'] != '' ? written['namespace'] : {_NAMESPACE}",
        "networks": f"""{catalogue.network("written.name")}.filter(network,
            (network.elsewhere != '' || {catalogue.homes.has(here)}) && !{catalogue.taken.has(here)})""",
    }
    one_rail = {
        "text": "written.text",
        "networks": "[]",
        "chosen": "[]",
        "named": f"{catalogue.rail('written.name')}.filter(rail, rail.elsewhere != '' || {has_nads})",
    }
    steps = {
        "rails": f"networks[0].nads.map(nad, {catalogue.rail('nad')}[0])",
        "choice": f"{_MARKS}[?'{RAILS_PREFIX}' + written.name].or({_MARKS}[?'{RAILS_ANNOTATION}']).orValue('').trim()",
        "names": "choice.split(',').map(name, name.trim())",
        "asked": f"""choice == '' ? rails.filter(rail, rail.place < networks[0].defaults)
            : choice.matches('{COUNT}') ? rails.filter(rail, rail.place < int(choice) && int(choice) <= rails.size())
            : names.all(name, rails.exists(rail, name in rail.names))
                ? rails.filter(rail, rail.names.exists(name, name in names)) : []""",
    }
    whole = {
        **{key: f"written.{key}" for key in ("text", "name", "interface")},
        **{key: key for key in ("target", "networks", "rails", "choice", "asked")},
        "hasNamespace": "written['namespace'] != ''",
        "chosen": f"""variables.isJson || (written.interface != ''
            && asked.exists(rail, written.interface.size() + rail.suffix.size() > {MAX_INTERFACE})) ? [] : asked""",
        "named": "[]",
    }
    return let(lookups, f"networks.size() == 0 ? {record(one_rail)} : {let(steps, record(whole))}")


def _chosen_rails(catalogue: Catalogue, default_interface: str) -> str:
    """Returns the text that takes the place of `entry` in the annotation.

    This cannot be a variable: there, Kyverno 1.17 binds `object` but neither `namespaceObject` nor `request`.
    """
    steps = {
        "network": "entry.networks[0]",
        "uids": catalogue.homes.found("entry.name + '/' + entry.target"),
        "home": f"""network.elsewhere == '{OWN}' || uids.exists(uid, entry.target != {_NAMESPACE} || uid == ''
                || (dyn(namespaceObject) != null && dyn(namespaceObject).metadata.uid.startsWith(uid)))
            ? string(entry.target) : string(network.elsewhere)""",
        "prefix": f"entry.hasNamespace || home != {_NAMESPACE} ? home + '/' : ''",
        "stem": f"entry.interface != '' ? string(entry.interface) : {default_interface}",
    }
    return let(steps, "entry.chosen.map(rail, prefix + rail.nad + '@' + stem + rail.suffix).join(',')")


def _add_keys(path: str, mapping: str, keys: str, value: str) -> str:
    return f"""({keys}.size() == 0 || {mapping}.hasValue() ? [] : [JSONPatch{{op: 'add', path: '{path}', value: {{}}}}])
        + {keys}.map(name, JSONPatch{{op: 'add', path: '{path}/' + jsonpatch.escapeKey(name), value: {value}}})"""
