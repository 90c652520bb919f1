from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Can show what it changes, where it changes anything.
    support: full
"""

    STEP = r"""
options:
  run:
    description: What the run's first step returned as C(run).
    type: str
    required: true
"""

    HOST = r"""
options:
  node_name:
    description: The Node's name, where it cannot be matched by name or address.
    type: str
  sysfs:
    description: Where the host's sysfs is mounted.
    type: path
    default: /sys
  shared_run:
    description:
      - What M(multinic.gitops.site_roles) returned as C(run).
      - The first step to visit a host then gathers its hardware facts, and the others use those.
    type: str
"""

    CNI = r"""
options:
  conf_dir:
    description: Multus's C(confDir) on the node.
    type: path
    default: /etc/cni/multus/net.d
  data_dir:
    description: host-local's C(dataDir). Keep it under C(/run), so that a power cut leaks no lease.
    type: path
    default: /run/cni/networks
"""

    PLUGINS = r"""
options:
  bin_dir:
    description: Where the CNI plugins are. By default, whichever of C(/opt/cni/bin) and C(/var/lib/cni/bin) has them.
    type: path
"""

    LLDP = r"""
options:
  lldp_seconds:
    description:
      - If given, each NIC's switch and port are gathered too, from lldpd or systemd-networkd.
      - For NICs that those know nothing of, the node listens for this many seconds at most, up to 240.
    type: int
"""

    PROBE = r"""
options:
  phase:
    description: V(attach) makes the probe, V(send) sends its packets, and V(detach) removes it.
    type: str
    required: true
    choices: [attach, send, detach]
  rt_tables:
    description: The list of routing table names that upstream's daemon uses.
    type: path
    default: /etc/iproute2/rt_tables
  bin_dir:
    description: Where the CNI plugins are.
    type: path
    default: /opt/cni/bin
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: none
"""

    GATE = r"""
options:
  verify_batches:
    description: Probe each batch, and stop at the first fault. Nodes that failed in an earlier run come first.
    type: bool
    default: false
"""

    NODE = r"""
options:
  unit_dir:
    description:
      - Where the boot unit goes, which restores routes and NIC settings.
      - By default C(/etc/systemd/system), on nodes that run systemd.
    type: path
  rt_tables:
    description: The list of routing table names that upstream's daemon uses. Only the daemon data plane writes it.
    type: path
    default: /etc/iproute2/rt_tables
"""
