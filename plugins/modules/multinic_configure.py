#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_configure
short_description: Configure a node as a run has planned
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Sends M(multinic.gitops.node_config) the orders that M(multinic.gitops.multinic_plan) made for this host.
  - It is skipped, without a connection, for a host that does not differ or whose batch follows a failed one.
  - Give it C(ignore_unreachable) and C(ignore_errors), so that one node cannot end the run.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.common.cni
  - multinic.gitops.common.node
options: {}
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Configure the nodes that differ
  multinic.gitops.multinic_configure:
    run: "{{ started.run }}"
"""

RETURN = r"""
changes:
  description: For each network, what was changed.
  returned: unless skipped
  type: dict
"""
