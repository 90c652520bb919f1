#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nic_facts
short_description: Describe a node's NICs and RDMA devices
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Reads netlink and sysfs in one round trip, with the standard library alone, and writes nothing.
  - It needs no PCI device. A fact that the node does not have is left out.
  - It asks the usual CNI plugins which versions of the specification they support.
  - It also reports what the node holds of this collection's, and whether that has drifted.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.cni
  - multinic.gitops.common.node
  - multinic.gitops.common.plugins
  - multinic.gitops.common.lldp
options:
  lldp_only_bare:
    description: Listen only if a NIC without an address has carrier.
    type: bool
    default: false
  sysfs:
    description: With the place of sysfs, such as V(/sys), it also gathers what M(multinic.gitops.host_facts) does.
    type: path
"""

EXAMPLES = r"""
- name: Gather the facts
  multinic.gitops.nic_facts:

- name: Show the NICs that could be rails
  ansible.builtin.debug:
    msg: "{{ ansible_facts.multinic_node.interfaces | rejectattr('leftOut', 'defined') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts, under C(multinic_node). Keys that are not listed here are private to the collection.
  returned: success
  type: dict
  contains:
    multinic_node:
      description: The node.
      type: dict
      contains:
        hostname:
          description: Its host name.
          type: str
        interfaces:
          description:
            - Every NIC but the loopback, in the form of a HostInterface entry.
            - C(interfaceName), C(addresses), C(hostIP), C(netAddress), C(gateways), C(mac), C(mtu), C(state),
              C(adminUp), C(speed) in Mbit/s, C(linkType), C(kind), C(defaultRoute) and C(defaultRouteMetric) describe
              the link.
            - C(floatingAddresses) are those with an alias or keepalived's mark, and deprecated or temporary ones.
            - C(driver), C(pciAddress), C(vendor), C(product), C(numaNode), C(sriovRole), C(physicalFunction) and
              C(numVfs) describe the hardware. A VLAN or a bond has those of its first port.
            - C(master), C(members), C(parent) and C(vlanId) tie bonds, bridges and VLANs together.
            - C(rdmaDevice), C(linkLayer), C(rdmaPortState) and C(roceV2Gids) describe its RDMA port.
            - C(leftOut) says why it is not a rail unless selected, as far as the node alone can tell.
          type: list
          elements: dict
        neighbors:
          description: With O(lldp_seconds), by NIC, its switch's C(chassis) ID, C(port) and C(name). Untrusted text.
          type: dict
        rdma:
          description: The RDMA C(namespaceMode), and all C(devices), also those without a NIC.
          type: dict
"""


from ansible.module_utils.basic import AnsibleModule

from ..module_utils.contract import ARGUMENT_SPEC
from ..module_utils.module_work import perform


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **ARGUMENT_SPEC,
            "sysfs": {"type": "path"},
            "bin_dir": {"type": "path"},
            "lldp_seconds": {"type": "int"},
            "lldp_only_bare": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    result = perform("nic_facts", module.params, module.check_mode)
    if result.get("failed"):
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
