"""The step that quick mode adds before discovery."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ...engine.api.client import Client
from ...engine.hosts.matching import Visit
from ...engine.kube.objects import Kind, Obj, Ref
from ...engine.role import Outcome
from ...engine.run.driver import Driver
from ...engine.run.workspace import Workspace
from ..model.context import RoleVariables
from ..model.kinds import ROLE
from ..model.option_types import ChooseOptions
from ..plan import planner
from ..rollout import lost_files, rotation
from ..rollout.quick import current_hosts
from ..transport.registry import hosts_of
from .control_plane import api_servers, have_all_restarted
from .lease_marks import failed_nodes, last_full_visit, silent_nodes
from .state import ROTATION, UNVISITED


def choose(
    client: Client,
    workspace: Workspace,
    options: ChooseOptions,
    inventory: Callable[[], list[Visit]],
    also_due: Collection[str] = (),
) -> Obj:
    driver = Driver(ROLE, client, workspace)
    with driver.step():
        now, full_visit = client.now(), last_full_visit(driver)
        if full_visit is None or not 0 <= now - full_visit < options["full_visit_after"]:
            return _visit_all(driver)
        if have_all_restarted(driver, api_servers(driver)):
            return _visit_all(driver)
        budget = options["quick_visits"]
        budget = rotation.default_budget(options["transport"]) if budget is None else budget
        # Any other Node would count as a newcomer for ever.
        hosts = hosts_of(driver, options, inventory)
        # The Lease has one turn for the whole fleet, which a run under --limit cannot move on.
        is_limited = options["transport"] == "ansible" and options["hosts_left_out"]
        if 0 < len(hosts) <= budget or (budget and is_limited):
            return _visit_all(driver)
        view = driver.look()
        _keep_pods_off_rebooted(driver, view.live.__getitem__)
        current = current_hosts(view, planner.plan(view, [], RoleVariables(hosts_left_out=1)), hosts)
        # Every silent node, or a quick run would never count enough unreachable hosts to fail.
        again = failed_nodes(driver).union(silent_nodes(driver) if budget else (), also_due)
        current = {host: node for host, node in current.items() if node not in again}
        turn = rotation.rotate(current, budget, driver.lease.mark(rotation.ANNOTATION), full_visit, now)
        workspace.put(ROTATION, turn)
        workspace.put(UNVISITED, {host: current[host] for host in current.keys() - set(turn.hosts)})
    return {"full_visit": False, "unvisited": len(unvisited(workspace))}


def _visit_all(driver: Driver) -> Obj:
    _keep_pods_off_rebooted(driver, driver.read)
    return {"full_visit": True, "unvisited": 0}


def _keep_pods_off_rebooted(driver: Driver, read: Callable[[Kind], dict[Ref, Obj]]) -> None:
    # The run's last step withdraws what is left, and reports a failure. Check mode would predict it twice.
    if not driver.run.check_mode:
        driver.write([lost_files.withdrawals(read)], Outcome())


def unvisited(workspace: Workspace) -> dict[str, str]:
    """Inventory host -> Node. Empty outside quick mode."""
    return dict(workspace.get(UNVISITED) or {})
