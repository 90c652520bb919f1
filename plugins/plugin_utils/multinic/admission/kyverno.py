"""The mutating policy as Kyverno takes it, for clusters that have no MutatingAdmissionPolicy."""

from __future__ import annotations

from ...engine.findings import Refusal, join_names
from ...engine.kube.conditions import condition_in, seconds_of
from ...engine.kube.objects import Obj
from ..model.kinds import KYVERNO_POLICY, KYVERNO_POLICY_NAME
from .catalogue import within_limits
from .expansion import Expansion
from .policies import NAME, mutating_spec

# Seconds. The admission controller writes a status as soon as it sees a policy.
STATUS_WITHIN = 120
NOT_SERVED = (
    f"multinic_kyverno is true, but the cluster does not serve {KYVERNO_POLICY.name} in {KYVERNO_POLICY.api_version}. "
    "Install Kyverno 1.17 or later, or upgrade to it, or set multinic_kyverno=false."
)


def policy(spec: Obj, name: str = KYVERNO_POLICY_NAME) -> Obj:
    """Returns a MutatingPolicy with the fields of a MutatingAdmissionPolicy's spec, which acts only at admission."""
    modes = {"admission": True, "background": False, "mutateExisting": False}
    own = {
        # Left to itself, Kyverno would rewrite Deployments and Jobs too.
        "autogen": {"podControllers": {"controllers": []}},
        "evaluation": {mode: {"enabled": is_on} for mode, is_on in modes.items()},
    }
    return KYVERNO_POLICY.new(name, spec=spec | own)


def standalone_policy(expansions: list[Expansion]) -> Obj:
    """Returns the policy that users apply themselves. Its name is not that of the one which runs keep."""
    if not expansions:
        raise Refusal("None of the networks has a NAD for each rail, so their pods need no policy. Make none.")
    fitted = within_limits(expansions)
    if left_out := {one.name for one in expansions} - {one.name for one in fitted}:
        raise Refusal(
            f"The policy has no room for the rails of {join_names(left_out, len(left_out))}. "
            "Leave those networks out, and pass their workloads through expand_networks."
        )
    return policy(mutating_spec(fitted), NAME)


def is_in_webhook(found: Obj) -> bool:
    return condition_in(found.get("status", {}).get("conditionStatus", {}), "WebhookConfigured").get("status") == "True"


def not_in_force(found: Obj, now: int) -> tuple[str, bool]:
    """Returns why a policy changes no pod, or nothing, and whether Kyverno has had its time to take it up."""
    status = found.get("status", {}).get("conditionStatus", {})
    webhook = condition_in(status, "WebhookConfigured")
    # One that is only predicted has no age.
    since = webhook.get("lastTransitionTime") or found["metadata"].get("creationTimestamp")
    if is_in_webhook(found) or not since:
        return "", False
    if status.get("conditions"):
        cause = "Kyverno has not put it in its webhook."
    else:
        cause = "Kyverno has never given it a status, as when only its CRDs are installed."
    return cause, now - seconds_of(since) > STATUS_WITHIN
