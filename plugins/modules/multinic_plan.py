#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_plan
short_description: Plan a run, and record its ledgers
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Reads the cluster, plans everything and checks the brakes. Only then does it install the CRDs, apply the manifests,
    record ledgers and HostInterfaces, and withdraw NADs.
  - It fails only when the whole run must stop. Other failures reach M(multinic.gitops.run_report).
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.common.gate
  - multinic.gitops.cluster
  - multinic.gitops.cluster.plan
  - multinic.gitops.cluster.publish
  - multinic.gitops.pods
  - multinic.gitops.pods.multinic
options:
  group:
    description: The inventory group of the nodes.
    type: str
    default: multinic_nodes
  publish:
    description: >-
      If RV(batches) is empty, also do the work of M(multinic.gitops.multinic_publish), which is faster than handing the
      plan on. That ends the run, so leave that step out then.
    type: bool
    default: false
  linger:
    description:
      - Seconds for which the run goes on serving new Nodes, namespaces and edits, through pods.
      - It ends as soon as another run starts.
    type: int
    default: 0
  batch_size:
    description: >-
      Nodes per batch, by name, as a number or a percentage. No batch starts after one with a failure. With V(0) all
      nodes change at once, except that changes to NICs go to one node first, and then to a tenth of the fleet, or at
      least ten, at a time.
    type: str
    default: "0"
  max_unreachable_percent:
    description: Up to this share of unreachable hosts is a warning, and more is a failure.
    type: int
    default: 10
  reserved_ranges:
    description: >-
      Further ranges that no network may overlap. One that is just another IPAM's own range does not count against that
      IPAM's network.
    type: list
    elements: str
    default: []
  release_after:
    description: >-
      Seconds after which a deleted Node's or network's blocks are reused unconfirmed. Unset is never. They count from
      the first run that saw it gone.
    type: int
  release_nodes:
    description: Nodes that you vouch hold nothing any more. Their reserved blocks are freed.
    type: list
    elements: str
    default: []
  release_networks:
    description: Removed networks whose subnets are freed without waiting for their nodes.
    type: list
    elements: str
    default: []
  decommission_nodes:
    description: Nodes to take off every network, clean, and free the blocks of.
    type: list
    elements: str
    default: []
  replace_nodes:
    description: Nodes to decommission, each with the node that inherits its blocks.
    type: dict
    default: {}
  allow_renumber:
    description: Networks whose blocks may move in this run.
    type: list
    elements: str
    default: []
  allow_removal_in_use:
    description: Networks and nodes that may be removed although pods use them.
    type: list
    elements: str
    default: []
  allow_foreign_nodes:
    description: Nodes to take on although they hold another cluster's networks, or V(all).
    type: list
    elements: str
    default: []
  transport:
    description: How nodes are reached. V(pod) runs a pod on each, and V(daemon) uses upstream's daemon.
    type: str
    choices: [ansible, pod, daemon]
    default: ansible
  daemon_namespace:
    description: Where upstream's daemon goes, unless it runs already.
    type: str
    default: multi-nic-cni-operator
  sriov_namespace:
    description: The SR-IOV Network Operator's namespace. Under NVIDIA's Network Operator, that of its chart.
    type: str
    default: openshift-sriov-network-operator
  platform:
    description: V(Kubernetes), V(OpenShift) or V(HyperShift), where detection is wrong.
    type: str
    default: auto
  platform_version:
    description: Its version, where detection is wrong.
    type: str
    default: ""
  allow_route_flush:
    description: Networks whose routes the daemon transport may flush to correct one.
    type: list
    elements: str
    default: []
  repair_allocations:
    description: >-
      Free the daemon's allocations and host-local's leases whose pods are proven gone. A lease is freed if no network
      namespace on the node has its address and no CNI plugin is running for its container. Through pods, it must be
      five minutes old. The daemon's record is freed if it is an exact duplicate, or its pod has gone, has ended or runs
      with an address that a later record gives it.
    type: bool
    default: false
  kyverno:
    description: >-
      Keep the mutating policy in Kyverno 1.17 or later, in place of a MutatingAdmissionPolicy. Set it for every run. A
      run without it deletes that policy, so take the account's rights away only after such a run.
    type: bool
    default: false
  verify_rdma:
    description:
      - The rails on which a verification tests RDMA. It fails where it cannot.
      - V(auto) means those with a C(resourceName), and those of VFs or whole NICs that have an RDMA device.
      - V(always) adds the others whose NICs have an RDMA device.
    type: str
    choices: [auto, always, never]
    default: auto
  verify_bandwidth:
    description: Have the verify playbook fill each link for a few seconds, and fail on one that is slow.
    type: bool
    default: false
  verify_slow_percent:
    description: With O(verify_bandwidth), a link below this share of its rail's usual rate is slow.
    type: int
    default: 70
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Plan, and record the ledgers
  multinic.gitops.multinic_plan:
    run: "{{ started.run }}"
  run_once: true
"""

RETURN = r"""
batches:
  description: The inventory hosts that differ, in the batches that they are to be configured in.
  returned: success
  type: list
  elements: list
  sample: [[node-1, node-2], [node-3]]
verify_batches:
  description: Whether each batch is to be probed, which this task or any host's discovery may have asked for.
  returned: success
  type: bool
"""
