#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: site_roles
short_description: Find the roles that have intent
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - A role has intent if its resources are in the manifests or in the cluster, or if it has run before.
  - What the credentials may not read counts as absent, so a role with no intent needs no permission.
  - It honours each role's variables C(<role>_manifests), C(<role>_kubeconfig), C(<role>_context) and
    C(<role>_lease_namespace).
  - It runs on the controller, and writes nothing. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.cluster
options:
  manifests:
    description: Files, directories and inline objects for all roles.
    type: list
    elements: raw
    default: []
  roles:
    description: The roles to consider.
    type: list
    elements: str
    choices: [multinic, device_plugins, numa, eni, benchmark]
    default: [multinic, device_plugins, numa, eni, benchmark]
"""

EXAMPLES = r"""
- name: Find the roles that have intent
  multinic.gitops.site_roles:
  run_once: true
  register: found
"""

RETURN = r"""
roles:
  description: The roles to run, in order.
  returned: success
  type: list
  elements: str
  sample: [multinic, numa]
manifests:
  description: For each role, its own manifests, or else O(manifests).
  returned: success
  type: dict
run:
  description: For the option C(shared_run) of the steps that discover, so that each node is visited once.
  returned: when one of the roles needs hardware facts
  type: str
"""
