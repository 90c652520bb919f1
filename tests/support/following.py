"""Tables of advice. A row is the advice's words, an attempt that provokes it, and one for each way to follow it."""

from functools import partial

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import Finding, Refusal, RunError


def attempt(function):
    """Makes a call of the function into an attempt, which runs only in its test."""
    return lambda *arguments, **options: partial(function, *arguments, **options)


def told(made):
    """Returns all that an attempt tells the user: its error, or the blockers and findings that it returns."""
    try:
        result = made()
    except (Refusal, RunError, AnsibleFilterError) as error:
        return str(error)
    findings = result if isinstance(result, list) else getattr(result, "findings", ())
    messages = [found.message for found in findings if isinstance(found, Finding)]
    return "\n".join([*getattr(result, "blockers", ()), *messages])


def rows(*table):
    return pytest.mark.parametrize("row", table, ids=[row[0][:50] for row in table])


def follow(advice, mistake, *ways):
    assert advice in told(mistake)
    assert [told(way) for way in ways] == [""] * max(len(ways), 1)
