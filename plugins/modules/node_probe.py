#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_probe
short_description: Attach a probe to a node's rails, and send packets from it
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - A probe is a network namespace that the node's own CNI plugins attach, as they would a pod.
  - A node has one at a time. It ends by itself after 30 minutes, so it is never reported as a change.
extends_documentation_fragment:
  - multinic.gitops.common.cni
  - multinic.gitops.common.probe
options:
  phase:
    description:
      - V(attach) makes the probe, V(send) sends its packets, and V(detach) removes it.
      - V(start) begins its transfers, which test RDMA and bandwidth, and V(collect) waits a while for their results.
    type: str
    required: true
    choices: [attach, send, start, collect, detach]
  job:
    description: For V(start), the transfers, as M(multinic.gitops.multinic_verify) plans them.
    type: dict
    default: {}
  rails:
    description:
      - For V(attach), each rail's C(name) as in its NAD, its C(network) and the node's C(device).
      - The node's CNI file of that name is used, unless C(config) gives a configuration list.
      - With C(rdma), the probe also looks for the RDMA device that serves its address.
    type: list
    elements: dict
    default: []
  targets:
    description: For V(send), each target's C(address), the probe's C(interface), and the C(mtu) to test.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Remove a probe that a killed run has left
  multinic.gitops.node_probe:
    phase: detach
"""

RETURN = r"""
rails:
  description: For each rail, the probe's C(interface), C(addresses) and C(mtu), or an C(error).
  returned: for V(attach)
  type: dict
echoes:
  description: Each target, with the milliseconds that a C(small) and a C(full) packet took, or null where it was lost.
  returned: for V(send)
  type: list
  elements: dict
started:
  description: Whether the transfers have begun.
  returned: for V(start)
  type: bool
transfers:
  description: Each C(rail) and C(peer) that it sends to, with the C(mbps), an C(error), or why it is C(untested).
  returned: for V(collect)
  type: list
  elements: dict
is_over:
  description: Whether no further result is to be expected.
  returned: for V(collect)
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.contract import ARGUMENT_SPEC
from ..module_utils.probe import Probe
from ..module_utils.records import NodeError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "phase": {"type": "str", "required": True, "choices": ["attach", "send", "start", "collect", "detach"]},
            "job": {"type": "dict", "default": {}},
            "bin_dir": {"type": "path", "default": "/opt/cni/bin"},
            **{name: ARGUMENT_SPEC[name] for name in ("conf_dir", "data_dir", "rt_tables")},
            **{name: {"type": "list", "elements": "dict", "default": []} for name in ("rails", "targets")},
        }
    )
    try:
        result = Probe(*(module.params[name] for name in ("conf_dir", "data_dir", "bin_dir", "rt_tables"))).perform(
            module.params
        )
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, **result)


if __name__ == "__main__":
    main()
