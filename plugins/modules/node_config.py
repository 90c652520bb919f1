#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_config
short_description: Set a node's CNI files, routes and NICs
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Makes a node hold what each order says, by difference. Networks that have no order are left as they are.
  - It touches no file, route or rule that it did not make, and refuses an order that is older than one it has seen.
  - The role calls it through M(multinic.gitops.multinic_configure).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.cni
  - multinic.gitops.common.node
options:
  orders:
    description: One order per network.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The network's name.
        type: str
        required: true
      state:
        description: V(absent) removes the network's files, routes and rules.
        type: str
        choices: [present, absent]
        default: present
      files:
        description: Configuration lists by CNI name, as P(multinic.gitops.render_cni_files#filter) gives them.
        type: dict
      ledger_uid:
        description: The UID of the CIDR object that the order comes from.
        type: str
      serial:
        description: That object's serial. The node refuses a lower one than it has seen.
        type: int
      replaces:
        description: The UID of the ledger that the node follows now, where that is another.
        type: str
      daemon_port:
        description: The port of upstream's daemon, for a network of the daemon data plane.
        type: int
      had_routes:
        description: Whether the daemon may have made a routing table for the network.
        type: bool
      daemon_table:
        description:
          - The daemon's routing table, with its C(name), the C(ranges) of its routes and the C(sources) of its rule.
          - Any other route or rule in that table is left alone.
        type: dict
      replaces_daemon:
        description: The network is moving off upstream's daemon, whose routing table is taken over.
        type: bool
      seeds:
        description: By CNI name and address, pods that have no lease, such as the daemon's. host-local gets one.
        type: dict
      claim:
        description: The node's blocks, kept to rebuild a lost ledger. Its form is private to the collection.
        type: dict
      routing:
        description: The node's side of the routes. Its form is private to the collection.
        type: dict
      peers:
        description: Every node's blocks and next hops. Its form is private to the collection.
        type: dict
      holders:
        description: The nodes with blocks, kept to notice a restored ledger. Its form is private to the collection.
        type: dict
      leaked:
        description: Leases to free where nothing on the node holds them. Its form is private to the collection.
        type: dict
      links:
        description: The NICs' and VLAN interfaces' settings. Their form is private to the collection.
        type: list
        elements: dict
      protected:
        description: NICs that must not change, such as the one with the Node's address.
        type: list
        elements: str
      trial:
        description: Has links changed back unless a second call confirms them. Its form is private to the collection.
        type: dict
      macs:
        description: MAC addresses, of which the node must have one.
        type: list
        elements: str
      former_conf_dir:
        description: Where the node's files were before. They are moved, unless pods hold leases.
        type: str
"""

EXAMPLES = r"""
- name: Write a file without the role
  multinic.gitops.node_config:
    orders:
      - name: storage
        files:
          storage-0:
            cniVersion: 0.3.1
            name: storage-0
            multinic.fms.io/network: storage
            plugins:
              - {type: macvlan, master: eth1, ipam: {type: host-local, subnet: 172.24.0.0/24}}

- name: Remove it again
  multinic.gitops.node_config:
    orders:
      - {name: storage, state: absent}
"""

RETURN = r"""
changes:
  description: For each network, what was changed.
  returned: unless an order is malformed
  type: dict
  sample: {train: [write train-0.conflist, 2 routes to set]}
leases:
  description: For each network, the addresses that host-local has handed out.
  returned: unless an order is malformed
  type: dict
nics:
  description: The node's NICs and RDMA devices afterwards, as M(multinic.gitops.nic_facts) describes them.
  returned: when an order has links, or had them
  type: dict
on_trial:
  description: Only the links were changed, and a second call must confirm that.
  returned: when an order has a trial, and a link changed
  type: bool
errors:
  description: For each network that failed, why. The others are still carried out.
  returned: unless an order is malformed
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.contract import ARGUMENT_SPEC
from ..module_utils.module_work import perform


def main() -> None:
    order = {
        "name": {"type": "str", "required": True},
        **{name: {"type": "bool"} for name in ("had_routes", "replaces_daemon")},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        **{name: {"type": "int"} for name in ("serial", "daemon_port")},
        **{name: {"type": "dict"} for name in ("files", "claim", "routing", "peers", "seeds", "daemon_table")},
        **{name: {"type": "str"} for name in ("ledger_uid", "replaces", "former_conf_dir")},
        **{name: {"type": "dict"} for name in ("holders", "leaked", "trial")},
        **{name: {"type": "list", "elements": "str"} for name in ("macs", "protected")},
        "links": {"type": "list", "elements": "dict"},
    }
    module = AnsibleModule(
        argument_spec={
            **ARGUMENT_SPEC,
            "orders": {"type": "list", "elements": "dict", "required": True, "options": order},
        },
        supports_check_mode=True,
    )
    result = perform("node_config", module.params, module.check_mode)
    if result.get("failed"):
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
