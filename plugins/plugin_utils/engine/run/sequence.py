"""Which run a step may be given, and when."""

from __future__ import annotations

from dataclasses import dataclass

from ..findings import RunError
from .state import ENDED, RUN
from .workspace import Key, Workspace

_HAS_RUN: Key[bool] = Key("step")


@dataclass(frozen=True)
class Place:
    """A step's place in a run."""

    # The roles whose run it is a step of.
    roles: tuple[str, ...]
    # Modules that must have run before it, and those that must not have.
    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    # It acts on the plan, so it must be in check mode exactly if the run is.
    shares_mode: bool = True
    # It needs the Lease, which a run gives up in its last step or at an error.
    needs_lease: bool = True


def check_place(workspace: Workspace, module: str, place: Place, check_mode: bool) -> None:
    """Raises unless the module may run now, in this run."""
    run = workspace.require(RUN)
    if run.role not in place.roles:
        raise RunError(
            f"{module} is a step of the role {' or '.join(place.roles)}, and was given a run of {run.role}. "
            f"Give run_begin `role: {place.roles[0]}`."
        )
    if place.shares_mode and check_mode != run.check_mode:
        one, other = (module, "run_begin") if check_mode else ("run_begin", module)
        raise RunError(
            f"{one} is in check mode and {other} is not, so this step did nothing. "
            "Take `check_mode` off the steps. Put it on a block with all of them, or use --check."
        )
    if place.needs_lease and workspace.get(ENDED):
        raise RunError(f"{module} was given a run that has ended. Put it earlier, or begin another with run_begin.")
    for earlier in place.after:
        if not workspace.get(_HAS_RUN.of(earlier)):
            raise RunError(f"{module} must come after {earlier}, which has not run. Keep the order of the role.")
    for later in place.before:
        if workspace.get(_HAS_RUN.of(later)):
            advice = "Give it `run_once: true`." if later == module else f"Put {module} before it."
            raise RunError(f"{later} has run already in this run. {advice}")


def record_place(workspace: Workspace, module: str) -> None:
    workspace.put(_HAS_RUN.of(module), True)
