import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.permissions import needed_permissions
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.registry import role_named
from tests.support.cluster import defaults_of


@pytest.mark.parametrize(
    ("role", "variables", "permission"),
    [
        ("eni", {"node_capacity": True}, ("", "", "nodes/status", "", "patch")),
        ("eni", {"credential_secret": "cloud/key"}, ("cloud", "", "secrets", "key", "get")),
        (
            "numa",
            {"allow_reboot": ["worker"]},
            ("", "machineconfiguration.openshift.io", "machineconfigs", "", "patch"),
        ),
        ("numa", {"manifests": ["a.yml"]}, ("", "nodetopology.openshift.io", "numaresourcesoperators", "", "create")),
        ("device_plugins", {"label_nodes": True}, ("", "", "nodes", "", "patch")),
    ],
)
def test_the_preflight_asks_for_what_a_variable_needs_and_only_then(role, variables, permission):
    def asked(given):
        return set().union(*needed_permissions(role_named(role), defaults_of(role) | given).values())

    assert permission in asked(variables) - asked({})
