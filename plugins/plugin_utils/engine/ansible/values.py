"""The crossing from Ansible's values to plain ones."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..findings import Refusal, RunError
from ..intent.documents import check_size, parse_own
from ..intent.options import checked_options
from ..kube.objects import Obj
from ..report.summary import printable
from ..run.sources import COLLECTION

# In manifest files. A filter may be given the ledgers and facts of a whole fleet.
LARGEST_INPUT = 8


def to_plain(value: Any) -> Any:
    """Plain Python values, without Ansible's lazy containers and tagged strings."""
    return json.loads(json.dumps(value, default=str))


def plain_input(name: str, value: Any) -> Any:
    """Returns what people wrote as plain values, unless aliases would make it too large. Each entry counts alone."""
    if isinstance(value, list) and name.endswith("manifests"):
        for position, entry in enumerate(value):
            check_size(entry, f"{name}[{position}]")
    check_size(value, name, LARGEST_INPUT)
    return to_plain(value)


def validated(given: Mapping[str, Any], spec: Obj) -> Obj:
    """Returns every option of the argument spec, of its type or else its default."""
    try:
        typed = checked_options({name: plain_input(name, value) for name, value in given.items()}, spec)
        result = ArgumentSpecValidator(spec).validate(typed)
        if result.error_messages:
            raise Refusal(f"The options are wrong: {'; '.join(result.error_messages)}")
        mappings = {name: result.validated_parameters[name] for name in typed if spec[name].get("type") == "dict"}
        return dict(to_plain(result.validated_parameters | checked_options(mappings, spec)))
    except Refusal as refusal:
        raise RunError(str(refusal)) from None


def as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cross from Jinja once, and turn a refusal into an error that Ansible shows plainly."""

    def wrapper(*arguments: Any, **options: Any) -> Any:
        try:
            call = inspect.signature(function).bind(*arguments, **options)
            for name, value in call.arguments.items():
                parameter = call.signature.parameters[name]
                check_size(value, name, LARGEST_INPUT)
                value = to_plain(value)
                if parameter.kind is parameter.VAR_KEYWORD:
                    value = {key: _filter_parameter(function.__name__, key, item) for key, item in value.items()}
                elif value is not None or parameter.default is not None:
                    value = _filter_parameter(function.__name__, name, value)
                call.arguments[name] = value
            return function(*call.args, **call.kwargs)
        except (Refusal, RunError) as error:
            raise AnsibleFilterError(printable(str(error))) from None

    return wrapper


def _filter_parameter(function: str, name: str, value: Any) -> Any:
    """Returns the value with the type that the filter documents. What is inside objects is the filter's to check."""
    option = _filter_options(function).get(name)
    if option is None or option.get("type") == "raw":
        return value
    if "dict" not in (option.get("type"), option.get("elements")) and option.get("elements") != "raw":
        return checked_options({name: value}, {name: option})[name]
    if not isinstance(value, dict | list):
        wanted = "an object" if option["type"] == "dict" else "a list of objects"
        raise Refusal(f"{name} of {function} must be {wanted}.")
    return value


@cache
def _filter_options(function: str) -> Obj:
    path = COLLECTION / "plugins" / "filter" / f"{function}.yml"
    return dict(parse_own(path.read_bytes())[0]["DOCUMENTATION"]["options"])
