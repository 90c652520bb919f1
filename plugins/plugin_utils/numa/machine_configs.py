"""The MachineConfigs that carry a custom SELinux policy. Adding, changing or deleting one reboots nodes."""

from __future__ import annotations

import base64

from ..engine.findings import join_names
from ..engine.kube import changes
from ..engine.kube.changes import Change, Write
from ..engine.kube.objects import APPLIED, ROLE_LABEL, Obj, Ref, annotations_of, labels_of, with_metadata
from ..engine.kube.platform import OPENSHIFT
from ..engine.kube.selectors import selects
from ..engine.overrides import Override
from .context import Context, Degraded, Operand
from .groups import INVALID_GROUPS, Pool
from .kinds import MACHINE_CONFIG, MACHINE_GROUP, NAME, POLICY_PREFIX, POOL

SELINUX_POLICY = "config.node.openshift-kni.io/selinux-policy"
_POLICY_FILE = "/etc/selinux/rte.cil"
_SOCKET = "(sock_file (append getattr ioctl lock open read write))"
_AS_A_CONTAINER = (
    "domain container_domain container_net_domain svirt_sandbox_domain sandbox_net_domain mcs_constrained_type"
)
_STATEMENTS = [
    "(type process)",
    "(roletype system_r process)",
    *(f"(typeattributeset {attribute} (process))" for attribute in _AS_A_CONTAINER.split()),
    "(allow process proc_type (file (open read)))",
    "(allow process container_var_run_t (dir (add_name write)))",
    "(allow process container_var_run_t (file (create open read write)))",
    "(allow process kubelet_t (unix_stream_socket (connectto)))",
    f"(allow process container_var_lib_t {_SOCKET})",
    # The type of the kubelet's socket in later releases. Earlier ones do not have it.
    f"(optional kubelet_socket (allow process kubelet_var_lib_t {_SOCKET}))",
]
_UNIT = f"""[Unit]
Description=Load the SELinux policy of the NUMA topology exporter
Before=kubelet.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/sbin/semodule --install {_POLICY_FILE}

[Install]
WantedBy=multi-user.target
"""


def needs_policy(context: Context, pool: Pool) -> bool:
    """Before 4.18, OpenShift's own policy kept every container from the kubelet's socket."""
    is_old = bool(context.platform.version) and not context.platform.at_least(4, 18)
    return context.platform.name == OPENSHIFT and (is_old or pool.annotations.get(SELINUX_POLICY) == "custom")


def is_paused_pool(machine_pool: Obj) -> bool:
    return bool(machine_pool.get("spec", {}).get("paused"))


def ensure_policy(context: Context, pool: Pool, operand: Operand) -> bool:
    """Returns whether every node of the pool has it, so that the exporter can start."""
    wanted = _machine_config(pool)
    live = context.view.live[MACHINE_CONFIG].get(MACHINE_CONFIG.ref(wanted))
    # The operator's does the same job, and rewriting it would cost a reboot.
    is_operators = live is not None and APPLIED not in annotations_of(live)
    due = [] if is_operators else changes.apply(NAME, MACHINE_CONFIG, wanted, live, operand.subject)
    is_paused = is_paused_pool(pool.machine_pool)
    refusal = _reboot_refusal(context, due[0], pool.name) if due and not is_paused else ""
    if refusal:
        operand.fail("RebootNotAllowed", f"The pool {pool.name} needs the exporter's SELinux policy. {refusal}")
    elif not is_paused:
        operand.machine_changes += due
    operand.machine_changes += _adopt(live, operand) if live and is_operators else []
    has_policy = not refusal if context.offline else bool(live) and _is_rolled_out(pool.machine_pool, wanted)
    if is_paused and (due or not has_policy):
        operand.warn(f"The pool {pool.name} is paused, so its SELinux policy and its exporter have to wait.")
    elif not has_policy and not refusal:
        operand.waiting.append(("MachineConfigPoolIsUpdating", f"{pool.name} is updating"))
    return has_policy


def retire_policies(context: Context, needed: set[str], operand: Operand) -> None:
    """A policy that no pool needs does no harm, so without leave to reboot it stays."""
    for ref, live in context.view.live[MACHINE_CONFIG].items():
        name = ref.name.removeprefix(POLICY_PREFIX)
        if name == ref.name or name in needed or "deletionTimestamp" in live["metadata"]:
            continue
        adoption = _adopt(live, operand)
        removal = changes.delete(
            NAME, MACHINE_CONFIG, (adoption[0].desired or {}) if adoption else live, operand.subject
        )
        operand.machine_changes += adoption
        if not removal or context.view.hold_removals:
            continue
        if is_paused_pool(context.view.live[POOL].get(Ref(POOL, name), {})):
            operand.warn(f"{ref} is no longer needed, and stays while its pool is paused.")
        elif refusal := _reboot_refusal(context, removal[0], name):
            operand.warn(f"{ref} is no longer needed, and stays. {refusal}")
        else:
            operand.machine_changes += removal


def owned_policies(context: Context) -> list[Ref]:
    """Those that the garbage collector would delete with the resource."""
    live = context.view.live[MACHINE_CONFIG]
    return [ref for ref, config in live.items() if config["metadata"].get("ownerReferences")]


def _adopt(live: Obj, operand: Operand) -> list[Change]:
    """Only its metadata changes, which reboots nothing."""
    if not live["metadata"].get("ownerReferences"):
        return []
    adopted = with_metadata(live, {ROLE_LABEL: NAME})
    del adopted["metadata"]["ownerReferences"]
    return changes.patch(MACHINE_CONFIG, adopted, live, operand.subject)


def _reboot_refusal(context: Context, change: Change, own_pool: str) -> str:
    before, after = change.live or {}, change.desired or {}
    same_content = change.write is Write.APPLY and changes.contains(before.get("spec"), after["spec"])
    rebooted = set() if before or context.view.live[POOL] else {own_pool}
    # Custom pools take the worker pool's MachineConfigs too.
    for ref, pool in context.view.live[POOL].items():
        selector = pool.get("spec", {}).get("machineConfigSelector") or {}
        has, gets = (
            bool(config) and any(selector.values()) and selects(selector, labels_of(config))
            for config in (before, after)
        )
        if has != gets or (has and not same_content):
            rebooted.add(ref.name)
    context.needed_overrides.update(Override("allow_reboot", pool) for pool in rebooted)
    if rebooted <= set(context.options["allow_reboot"]):
        return ""
    action = "Deleting" if change.write is Write.DELETE else "Writing"
    return (
        f"{action} it reboots every node of: {join_names(rebooted)}. If that is meant, name them in numa_allow_reboot. "
        "The account from deploy/ then needs deploy/runners/numa/reboot."
    )


def _is_rolled_out(machine_pool: Obj, config: Obj) -> bool:
    """The status names a configuration only once all the pool's nodes run it."""
    sources = machine_pool.get("status", {}).get("configuration", {}).get("source") or ()
    return any(source.get("name") == config["metadata"]["name"] for source in sources)


def _machine_config(pool: Pool) -> Obj:
    selector = pool.machine_pool.get("spec", {}).get("machineConfigSelector") or {}
    labels = selector.get("matchLabels") or {f"{MACHINE_GROUP}/role": pool.name}
    if not any(selector.values()) or not selects(selector, labels):
        raise Degraded(
            INVALID_GROUPS,
            f"MachineConfigPool {pool.name} would not take the SELinux policy. "
            f"Let its machineConfigSelector select {MACHINE_GROUP}/role={pool.name}.",
        )
    policy = "\n  ".join(["(block rte", *_STATEMENTS]) + ")\n"
    source = f"data:text/plain;charset=utf-8;base64,{base64.b64encode(policy.encode()).decode()}"
    ignition = {
        "ignition": {"version": "3.2.0"},
        "storage": {"files": [{"path": _POLICY_FILE, "mode": 0o644, "contents": {"source": source}}]},
        "systemd": {"units": [{"name": "rte-selinux-policy-install.service", "enabled": True, "contents": _UNIT}]},
    }
    return with_metadata(MACHINE_CONFIG.new(POLICY_PREFIX + pool.name, spec={"config": ignition}), labels)
