"""Advice about the admission policies. Their room is made small here, so that two rails or a short list fill it."""

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.admission import catalogue, denial
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.admission import NETWORKS, pod
from tests.support.builders import network
from tests.support.paper_steps import NETS, create, follow, patch, run
from tests.unit.advice.test_advice_of_filters import DAEMON, FILTERS, ledger

LABELS = {"fabric": "train"}


def test_the_global_namespace_is_created_or_another_is_named():
    follow(
        "Create it, or name another",
        {"namespaces": None, "admission": {"globalNamespace": "shared"}},
        create(kinds.NAMESPACE, "shared"),
        {"admission": {"globalNamespace": "kube-system"}},
    )


def test_fewer_rails_have_room(monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_CHARACTERS", 220)
    follow("so nothing expands its name. Use fewer rails", [], [{"masterNets": NETS[:1]}, run])


def test_a_label_has_room_where_a_list_has_none(monkeypatch):
    monkeypatch.setattr(denial, "MAX_CHARACTERS", 400)
    follow(
        "Label the namespaces, and replace the list with that label",
        {"namespaces": ["default", *(f"team-{number}" for number in range(30))]},
        [
            patch(kinds.NAMESPACE, "default", metadata={"labels": LABELS}),
            {"namespaces": None, "namespaceSelector": {"matchLabels": LABELS}},
        ],
    )


def test_the_daemons_pods_need_no_policy():
    with pytest.raises(AnsibleFilterError, match="their pods need no policy"):
        FILTERS["kyverno_policy"](DAEMON, ledger(DAEMON))
    (nad,) = FILTERS["render_nads"](DAEMON, ledger(DAEMON))
    assert nad["metadata"]["name"] == pod("train")["metadata"]["annotations"][NETWORKS]


def test_a_network_that_kyvernos_policy_has_no_room_for_is_expanded_by_the_filter(monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_CHARACTERS", 400)
    small, large = network(), network("longer-name", subnet="172.20.0.0/16")
    ledgers = [ledger(small), ledger(large)]
    with pytest.raises(AnsibleFilterError, match=r"rails of longer-name\. Leave those networks out, and pass their"):
        FILTERS["kyverno_policy"]([small, large], ledgers)
    assert "train-1" in str(FILTERS["kyverno_policy"](small, ledgers)["spec"])
    expanded = FILTERS["expand_networks"](pod("longer-name"), large, ledgers)
    assert expanded["metadata"]["annotations"][NETWORKS].startswith("longer-name-0@")
