"""What people's playbooks and manifests rely on stays as it was recorded."""

import json

import pytest

from lab import specs
from tests.support import surface

RECORDED = json.loads(surface.FIXTURE.read_text())
NETWORK = "crd multinic.fms.io/v1 MultiNicNetwork"


def test_nothing_recorded_is_removed_retyped_or_newly_required():
    assert surface.breaks(RECORDED, surface.present()) == []


def test_filters_take_the_parameters_that_they_document():
    functions = surface.filter_parameters()
    assert functions.keys() == specs.filters().keys()
    for name, (_input, *parameters) in functions.items():
        documented = {key: bool(option.get("required")) for key, option in specs.filters()[name].options.items()}
        real = {one.name: one.default is one.empty for one in parameters if one.kind is not one.VAR_KEYWORD}
        assert real.items() <= documented.items(), name
        assert len(real) < len(parameters) or documented.keys() == {"_input", *real}, name


@pytest.mark.parametrize(
    "path",
    [
        "playbook verify",
        "playbook render.render_dir",
        "role numa.numa_wait",
        "module multinic_plan.kubeconfig",
        "module nic_facts returns ansible_facts.multinic_node.interfaces",
        "filter cidr_plan.previous",
        "inventory nodes.group",
        f"{NETWORK}.spec.rails[].name",
    ],
)
def test_a_removal_is_a_break(path):
    assert surface.breaks(RECORDED, {key: entry for key, entry in RECORDED.items() if key != path}) == [
        f"{path} is gone"
    ]


@pytest.mark.parametrize(
    ("path", "change", "is_break"),
    [
        ("role numa.numa_wait", {"type": "str"}, True),
        ("role numa.numa_wait", {"default": 60}, True),
        ("role numa.numa_wait", {"required": True}, True),
        ("role numa.numa_new", {"required": True}, True),
        ("role numa.numa_new", {"type": "int"}, False),
        ("role site.site_roles", {"choices": ["multinic"]}, True),
        ("module multinic_plan.transport", {"choices": ["ansible", "pod", "daemon", "new"]}, False),
        ("module new.option", {"required": True}, False),
        ("filter cidr_plan.previous", {"position": 3}, True),
        (NETWORK, {"scope": "Namespaced"}, True),
        (NETWORK, {"served": False}, True),
        (NETWORK, {"subresources": []}, True),
        (f"{NETWORK}.spec.subnet", {"pattern": "^10"}, True),
        (f"{NETWORK}.spec.rails[].new", {"required": True}, True),
        (f"{NETWORK}.spec.new.inner", {"required": True}, False),
    ],
)
def test_only_a_change_that_asks_more_of_users_is_a_break(path, change, is_break):
    assert bool(surface.breaks(RECORDED, RECORDED | {path: RECORDED.get(path, {}) | change})) is is_break
