#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: uninstall
short_description: Find the roles that are installed, or remove what they have left in the cluster
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - The playbook C(multinic.gitops.uninstall) calls it before and after it runs each role with no intent.
  - It reads the roles' variables, and uses their defaults for those that are not set.
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.cluster
options:
  roles:
    description: The roles' names, or V(all).
    type: list
    elements: str
    required: true
  phase:
    description: V(survey) changes nothing. V(sweep) deletes the roles' objects, then their CRDs and Leases.
    type: str
    required: true
    choices: [survey, sweep]
"""

EXAMPLES = r"""
- name: See which roles have objects in the cluster
  multinic.gitops.uninstall:
    roles: [all]
    phase: survey
"""

RETURN = r"""
roles:
  description: The roles that were asked for.
  returned: success
  type: list
  elements: str
installed:
  description: Those of them that have objects in the cluster.
  returned: after a survey
  type: list
  elements: str
changes:
  description: How many of what were removed.
  returned: after a sweep
  type: dict
"""
