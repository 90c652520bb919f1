"""Asking `explain` in this process."""

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.explain import explain
from tests.support.cluster import hurried


def ask(site, subject, token=None):
    """The answer, with single spaces between a table's columns."""
    client = Client(site.proxy.endpoint(token or site.api.token), 30, hurried)
    return "\n".join(" ".join(line.split()) for line in explain(client, subject))
