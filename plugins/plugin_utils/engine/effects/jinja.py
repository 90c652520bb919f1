"""The crossing from Ansible's values to plain ones."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..findings import Refusal, RunError
from ..report import printable


def untagged(value: Any) -> Any:
    """Plain Python values, without Ansible's lazy containers and tagged strings."""
    return json.loads(json.dumps(value, default=str))


def as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cross from Jinja once, and turn a refusal into an error that Ansible shows plainly."""

    def wrapper(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*untagged(list(arguments)), **untagged(options))
        except (Refusal, RunError) as error:
            raise AnsibleFilterError(printable(str(error))) from None

    return wrapper
