"""A ledger whose spec.acceptedSpec was edited by hand."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.intent.manifests import schemas_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import shipped_crds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.accepted_spec import SHAPE
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import patch, succeed

MACVLAN = {"plugin": {"type": "macvlan"}}


def types_of(schema):
    inner = schema.get("items") or schema.get("additionalProperties")
    fields = {name: types_of(field) for name, field in schema.get("properties", {}).items()}
    return schema.get("type"), sorted(schema.get("required", ())), fields, inner and types_of(inner)


def test_the_shape_has_the_types_of_the_crd():
    assert types_of(SHAPE) == types_of(schemas_of(shipped_crds("multinic"))["MultiNicNetwork"]["properties"]["spec"])


@pytest.mark.parametrize(
    "edited",
    [
        {"plugin": 1},
        {"subnet": "192.168.0.0/16"},
        {"plugin": {"type": "macvlan", "args": []}},
        MACVLAN | {"namespaces": 1},
        MACVLAN | {"nodeSelector": None},
        MACVLAN | {"rails": [{"name": "east", "host": {"mtu": "9000"}}]},
    ],
    ids=json.dumps,
)
def test_the_wrong_shape_is_a_damaged_ledger_and_is_left_as_it_is(edited):
    site = PaperSite()
    succeed(site)
    accepted = site.get(kinds.LEDGER, "train")["spec"]["acceptedSpec"]
    patch(kinds.LEDGER, "train", spec={"acceptedSpec": json.dumps(edited)})(site)
    site.run()
    assert "CIDR train is damaged: spec.acceptedSpec is not the spec of a MultiNicNetwork. Undo the edit" in site.said()
    assert json.loads(site.get(kinds.LEDGER, "train")["spec"]["acceptedSpec"]) == edited

    patch(kinds.LEDGER, "train", spec={"acceptedSpec": accepted})(site)
    succeed(site)
    assert site.unready() == {}
