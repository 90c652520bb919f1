"""What the steps of every role's run keep in its workspace."""

from __future__ import annotations

from dataclasses import dataclass

from ..api.lease import Claim
from ..intent.manifests import Manifests
from ..kube.changes import Change
from ..report.summary import Report
from .workspace import Key


@dataclass(frozen=True)
class Run:
    role: str
    manifests: Manifests
    source: str
    revision: str
    claim: Claim
    check_mode: bool
    # For an uninstall: the kinds of intent to take for gone.
    leaving: tuple[str, ...] = ()
    # It plans in check mode, and has taken the Lease all the same, as a verification does.
    is_exclusive: bool = False

    @property
    def holds_lease(self) -> bool:
        """Whether it has the cluster to itself, and so may start pods."""
        return self.is_exclusive or not self.check_mode


RUN: Key[Run] = Key("start")
# When it got its turn, by the API server's clock. No visit is earlier.
STARTED_AT: Key[int] = Key("start time")
# Set once the run has given up its Lease.
ENDED: Key[bool] = Key("end")
# The resourceVersion with which it has left the Lease. Empty if that is not known.
RELEASED: Key[str] = Key("release")
# Set once a step of one of our roles has met an error. The later ones pass, up to the report.
STOPPED: Key[bool] = Key("stop")
# The changes to intent that the last plan has held back.
HELD: Key[list[Change]] = Key("held")
# The role's part of the report. The changes are in the change log.
REPORT: Key[Report] = Key("report")
