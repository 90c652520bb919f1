"""The exporter's image: its release, and the config that it reads."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils.common import drop_empty
from ..engine.findings import Refusal
from ..engine.kube.objects import Obj
from ..engine.plan.releases import Release, proven_flags
from .context import Context, Operand
from .groups import Pool
from .kinds import DAEMON_SET
from .releases import EXPORTER_BUILDS, FLAT_CONFIG, HTTP, KUBELET_FILE, METHOD, NESTED_CONFIG, UNRESTRICTED


@dataclass(frozen=True)
class ExporterImage:
    name: str
    release: Release
    # The flags with which its pods have been ready, where it names no release.
    proven: set[str]


def exporter_image(context: Context, spec: Obj, operand: Operand) -> ExporterImage:
    name = spec.get("imageSpec") or context.options["exporter_image"]
    path = "spec.imageSpec" if spec.get("imageSpec") else "numa_exporter_image"
    context.check_image(name, path, EXPORTER_BUILDS.reason)
    proven = proven_flags(context.view.live[DAEMON_SET].values(), name)
    release = EXPORTER_BUILDS.release_of(context, name, path, proven)
    if not release.version and HTTP not in release.takes:
        operand.warn(
            f"{path} names no release, so the exporter gets only the flags that every release takes, and serves no "
            f"metrics. {release.how_to_name}"
        )
    if not context.platform.is_openshift and not context.topology_manager and KUBELET_FILE not in release.may_take:
        operand.warn(
            f"{path} is the operator's build, which does not read the kubelet's file and publishes the policy none. "
            "Set numa_topology_manager_policy."
        )
    return ExporterImage(name, release, set() if release.version else proven)


def check_pool(release: Release, pool: Pool) -> None:
    """Refuses a pool whose config the release cannot be told."""
    if pool.config["podsFingerprinting"] == "Enabled" and UNRESTRICTED not in release.takes:
        # It is the default of v1alpha1, so there may be no setting to remove.
        without = "Set config.podsFingerprinting to EnabledExclusiveResources"
        release.require(METHOD, f"podsFingerprinting: Enabled, of the pool {pool.name},", without)


def config_for(context: Context, release: Release, spec: Obj, kubelet: dict[str, str]) -> Obj:
    """Returns the config in each shape that the release may read. Every release passes over keys that it lacks."""
    patterns = [(pods.get("namespace", ""), pods.get("name", "")) for pods in spec.get("podExcludes", ())]
    config: Obj = {}
    if NESTED_CONFIG in release.may_take:
        listed = [{"namespacePattern": namespace, "namePattern": name} for namespace, name in patterns]
        config |= {"kubelet": kubelet, **drop_empty({NESTED_CONFIG: listed})}
    # Away from OpenShift, an image that names no release is not taken for an old build of the operator's.
    if FLAT_CONFIG in (release.may_take if context.platform.is_openshift else release.takes):
        if len(dict(patterns)) < len(set(patterns)):
            fix = "Keep one, or use release 4.18 or later." if release.version else release.how_to_name
            raise Refusal(
                "spec.podExcludes has several entries for one namespace, and the operator's builds before 4.18 take "
                f"only one. {fix}"
            )
        config |= kubelet | drop_empty({FLAT_CONFIG: dict(patterns)})
    return config
