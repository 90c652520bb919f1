#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_discover
short_description: Discover a node for a run
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Runs M(multinic.gitops.nic_facts), and keeps the facts or the failure for M(multinic.gitops.multinic_plan).
  - Give it C(ignore_unreachable) and C(ignore_errors), so that one node cannot end the run.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.common.cni
  - multinic.gitops.common.node
  - multinic.gitops.common.plugins
  - multinic.gitops.common.host
  - multinic.gitops.common.lldp
  - multinic.gitops.common.gate
options: {}
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Discover each node
  multinic.gitops.multinic_discover:
    run: "{{ started.run }}"
  when: "'multinic_nodes' in group_names"
"""

RETURN = r"""
nics:
  description: The names of the NICs that could be rails.
  returned: success
  type: list
  elements: str
"""
