#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_topology
short_description: Record each rail NIC's switch and port, find miscabling, and label the Nodes
version_added: 0.2.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - It follows M(multinic.gitops.multinic_discover) with C(lldp_seconds), or asks the nodes itself through pods.
  - Nodes under the same leaves get one value of the label C(topology.multinic.fms.io/leaf-group).
  - It ends the run, and leaves the faults for M(multinic.gitops.run_report).
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.cluster
  - multinic.gitops.pods
options:
  group:
    description: The inventory group of the nodes.
    type: str
    default: multinic_nodes
  transport:
    description:
      - How nodes are reached.
      - Upstream's daemon knows nothing of LLDP, so V(daemon) means pods if O(pod_image) is set, and else the inventory.
    type: str
    choices: [ansible, pod, daemon]
    default: ansible
  pod_namespace:
    description: Where the pods run.
    type: str
    default: multinic-gitops-nodes
  lldp_wait:
    description: The longest that a node listens for its switches in the topology playbook, in seconds, up to 240.
    type: int
    default: 35
  kueue_file:
    description: A file on the controller, to which the topology playbook writes Kueue's Topology for the label.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Take the Lease
  multinic.gitops.run_begin:
  register: learning

- name: Ask each node's lldpd or networkd, and do not listen
  multinic.gitops.multinic_discover:
    run: "{{ learning.run }}"
    lldp_seconds: 0

- name: Label the Nodes
  multinic.gitops.multinic_topology:
    run: "{{ learning.run }}"
  run_once: true
"""

RETURN = r"""#"""
