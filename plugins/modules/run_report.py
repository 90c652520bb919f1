#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_report
short_description: Print the summary of a run, and fail if any part of it did
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - The last step of every role. It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
options: {}
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Report
  multinic.gitops.run_report:
    run: "{{ started.run }}"
  run_once: true
"""

RETURN = r"""
networks:
  description:
    - For the multinic role, each network's C(name), C(state), C(nodes), C(ready_nodes), C(pod_annotation) and C(rails).
    - A rail has C(index), C(rail), C(nad), C(ranges), C(block_length), C(blocks_used), C(blocks_reserved) and
      C(blocks_free).
  returned: after the main job
  type: list
  elements: dict
faults:
  description: The first 100 faults, as M(multinic.gitops.multinic_verify) returns them.
  returned: after a verification
  type: list
  elements: dict
changes:
  description: How many of what were changed.
  returned: always
  type: dict
  sample: {CIDR created: 1}
failures:
  description: What failed, and the fix.
  returned: always
  type: list
  elements: str
notices:
  description: The warnings.
  returned: always
  type: list
  elements: str
"""
