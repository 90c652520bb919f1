"""What goes wrong, in a form that the report and the status can both use."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from operator import attrgetter

# What Kubernetes takes, for messages.
NAME_RULE = "at most 63 lower-case letters, digits and '-', with a letter or digit at each end"
LABEL_RULE = "at most 63 letters, digits and -_., with a letter or digit at each end"


class RunError(Exception):
    """The whole run cannot go on."""


class StoppedBeforeWrite(RunError):
    """A RunError from a point at which its raiser has written nothing."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} Nothing was changed.")
        self.reason = reason


class Refusal(Exception):
    """One object is not acceptable. The message names the field and the fix."""


@dataclass(frozen=True)
class Finding:
    # Such as "Node node-1". Findings with one message are reported together, so the message leaves it out.
    subject: str
    message: str
    fails: bool
    # For a finding about a node, the one piece of intent that it concerns.
    scope: str = ""
    # A warning that belongs in the status as well as in the report.
    is_tolerated_failure: bool = False
    # The rail with which the message starts. One cause on many rails is reported once.
    rail: str = ""
    # The message for check mode, where the other says that the run has done something or left it undone.
    would: str = ""

    def as_prediction(self) -> Finding:
        return replace(self, message=self.would) if self.would else self

    @property
    def cause(self) -> str:
        return self.message.removeprefix(f"Rail {self.rail}: ")


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Returns them by subject, then by message."""
    return sorted(findings, key=attrgetter(*(field.name for field in fields(Finding))))


def failure(subject: str, message: str, scope: str = "", would: str = "") -> Finding:
    return Finding(subject, message, True, scope, would=would)


def warning(subject: str, message: str, scope: str = "", would: str = "") -> Finding:
    return Finding(subject, message, False, scope, would=would)


def join_names(names: Iterable[str], limit: int = 10) -> str:
    listed = sorted(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def suggest(wrong: str, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(wrong.lower(), by_lower, n=1)
    return f"Did you mean {by_lower[nearest[0]]}?" if nearest else f"Use one of: {join_names(by_lower.values(), 20)}."


def missing_library(name: str, requirements: str = "") -> RunError:
    return RunError(f"The Python library {name} is missing on the controller. Run: pip install {requirements or name}")
