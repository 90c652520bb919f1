#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_probe
short_description: Run one phase of a verification's probe on a node
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Runs M(multinic.gitops.node_probe) as M(multinic.gitops.multinic_verify) has planned, and keeps the answer for it.
  - Give it C(ignore_unreachable) and C(ignore_errors), so that one node cannot end the run.
extends_documentation_fragment:
  - multinic.gitops.common.step
  - multinic.gitops.common.cni
  - multinic.gitops.common.probe
options: {}
"""

EXAMPLES = r"""
# The role's probe.yml shows the whole sequence.
- name: Remove the probe
  multinic.gitops.multinic_probe:
    run: "{{ started.run }}"
    phase: detach
"""

RETURN = r"""
"""
