"""The preflight's one step. It follows a plan that was made in check mode."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils import cni_plugins
from ....module_utils.common import plural
from ...engine.api.client import ApiError, Client
from ...engine.findings import Finding, RunError, failure
from ...engine.hosts.pod_objects import PodTask
from ...engine.kube.changes import Change
from ...engine.kube.objects import CRD, Obj
from ...engine.kube.platform import Platform, detect
from ...engine.plan.rbac import Permission
from ...engine.report.summary import Report
from ...engine.role import Grant
from ...engine.run.permissions import missing_permissions, needed_permissions
from ...engine.run.sources import shipped_crds
from ...engine.run.workspace import Workspace
from ..model.kinds import NAMESPACE, ROLE
from ..model.option_types import PlanOptions
from ..model.platforms import cni_bin_dir, scc_rules
from ..plan.planner import MultinicPlan
from ..tools import preflight
from ..tools.preflight import Programs
from ..transport.pod_tasks import on_every_node
from .state import PLATFORM, ROLLOUT


def check(
    client: Client, workspace: Workspace, options: PlanOptions, seen: dict[str, Obj], may_start_pods: bool
) -> Report:
    """`options` are the role's. `seen` is each inventory host's result of cni_info."""
    rollout, platform = workspace.get(ROLLOUT), workspace.get(PLATFORM)
    planned, changes = (rollout.plan, rollout.outcome.done) if rollout else (None, [])
    denied = missing_permissions(client, ROLE.name, needed(options, planned, changes, platform))
    if planned is None and not denied:
        # The shipped account cannot even plan without the CRDs.
        absent = [ref.name for ref in map(CRD.ref, shipped_crds(ROLE.name)) if not client.get(ref.path)]
        denied = missing_permissions(client, ROLE.name, _for_crds(dict.fromkeys(absent, False)))
    if planned is None or platform is None:
        message = "The run's error kept a plan from being made, so only the permissions are checked."
        return Report(findings=[*denied, failure("Cluster", message)])
    if not platform.version and not platform.is_openshift:
        version = client.request("GET", "/version")["gitVersion"]
        platform = replace(platform, version=detect(ROLE.name, {}, server_version=version).version)

    findings: list[Finding] = []
    programs = _from_inventory(planned, seen, cni_bin_dir(platform))
    if options["transport"] == "pod" and may_start_pods and not denied:
        try:
            programs = _from_pods(client, planned, options, options["cni_bin_dir"] or cni_bin_dir(platform))
        except (ApiError, RunError) as error:
            findings.append(failure("multinic_transport", str(error)))
    findings += denied + preflight.check(planned, platform, programs)
    lines = [
        f"Platform: {platform}, with the CNI plugins in {options['cni_bin_dir'] or cni_bin_dir(platform)}",
        f"Checked: the permissions, {plural(len(planned.networks), 'network')} and {plural(len(programs), 'node')}",
    ]
    return Report(lines, {"platform": platform.name, "platform_version": platform.version}, findings=findings)


def needed(
    options: PlanOptions, planned: MultinicPlan | None, planned_changes: list[Change], platform: Platform | None
) -> dict[str, set[Permission]]:
    """The permissions, by how to get them."""
    role = replace(ROLE, grants=tuple(_as_configured(grant, options) for grant in ROLE.grants))
    # Which namespace a verification's pods go to is known only then.
    by_fix = needed_permissions(role, {**options, "verify_pods": False}, preflight.features(planned) if planned else ())
    by_fix |= _for_crds({change.ref.name: bool(change.live) for change in planned_changes if change.ref.kind == CRD})
    # OpenShift admits a pod by the rights of whoever creates it, or of its account.
    if platform and options["transport"] == "pod" and "serviceAccountName" not in options["pod_spec"]:
        by_fix["The nodes' pods need that. The collection's deploy/openshift has the rule."] = {
            Permission(options["pod_namespace"], rule["apiGroups"][0], rule["resources"][0], name, "use")
            for rule in scc_rules(platform)
            for name in rule["resourceNames"]
        }
    return by_fix


def _for_crds(is_installed: dict[str, bool]) -> dict[str, set[Permission]]:
    """The permissions to write these CRDs. A run confirms by a list that one is absent."""
    crds = "the collection's deploy/runners/multinic/account/crds.yml"
    return {
        f"The run must install or upgrade them. Allow that, or apply {crds} yourself.": {
            Permission("", CRD.group, CRD.plural, name, verb)
            for name, is_there in is_installed.items()
            for verb in (("patch",) if is_there else ("create", "list", "patch"))
        }
    }


def _as_configured(grant: Grant, options: PlanOptions) -> Grant:
    """Returns the grant with the run's namespace in place of the default that the role declares."""
    if grant.feature == "sriov":
        return replace(grant, namespace=options["sriov_namespace"])
    if grant.feature == "daemon" and grant.kind == NAMESPACE:
        return replace(grant, names=(options["daemon_namespace"],))
    return grant


def _from_inventory(planned: MultinicPlan, seen: dict[str, Obj], usual: str) -> dict[str, Programs]:
    programs = {}
    for host in planned.context.hosts.values():
        result = seen.get(host.inventory_name, {}) if host.facts else {}
        if "programs" in result:
            # A host that names its own directory was asked for that one alone.
            directory = usual if len(result["programs"]) > 1 else next(iter(result["programs"]))
            programs[host.name] = Programs(directory, frozenset(result["programs"][directory]))
        elif result.get("failed"):
            programs[host.name] = Programs(usual, error=result.get("msg", ""))
    return programs


def _from_pods(client: Client, planned: MultinicPlan, options: PlanOptions, directory: str) -> dict[str, Programs]:
    task, shared = PodTask(reads=[directory]), {"bin_dir": directory}
    return {
        node: Programs(directory, frozenset((answer.value or {}).get("programs", ())), answer.error)
        for node, answer in on_every_node(client, options, cni_plugins.list_programs, task, shared).items()
        if node in planned.context.hosts
    }
