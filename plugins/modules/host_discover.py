#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_discover
short_description: Discover a node's hardware for a run
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Runs M(multinic.gitops.host_facts), and keeps the facts or the failure for the later steps of a run.
  - Give it C(ignore_unreachable) and C(ignore_errors), so that one node cannot end the run.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.common.host
options: {}
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Discover each node's hardware
  multinic.gitops.host_discover:
    run: "{{ started.run }}"
  when: "'multinic_nodes' in group_names"
"""

RETURN = r"""
accelerators:
  description: How many accelerators of each kind the node has.
  returned: success
  type: dict
  sample: {gpu: 8, qat: 2}
"""
