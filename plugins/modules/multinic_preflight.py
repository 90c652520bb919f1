#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_preflight
short_description: Name what the cluster, the nodes and the credentials lack
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Checks for Multus, the CNI plugins that the networks need, Multus's mount of its C(confDir), and the permissions
    of the multinic role and of each other role that has manifests. It reads the roles' variables.
  - It follows M(multinic.gitops.multinic_plan) in check mode, also if that has failed. M(multinic.gitops.run_report)
    prints its findings.
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.cluster
options:
  registered:
    description: The variable in which each host has registered the result of M(multinic.gitops.cni_info).
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Plan in check mode
  check_mode: true
  run_once: true
  block:
    - name: Begin
      multinic.gitops.run_begin:
      register: checking

    - name: Plan
      multinic.gitops.multinic_plan:
        run: "{{ checking.run }}"

- name: List each node's plugins
  multinic.gitops.cni_info:
  register: plugins

- name: Name what is missing
  multinic.gitops.multinic_preflight:
    run: "{{ checking.run }}"
    registered: plugins
  run_once: true
"""

RETURN = r"""#"""
