#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_publish
short_description: Publish a run's NADs and status
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Applies the NADs, frees the blocks whose clean-up is confirmed, prunes, writes each status and releases the Lease.
  - It then lingers, if M(multinic.gitops.multinic_plan) was told to.
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.cluster
  - multinic.gitops.cluster.publish
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Publish, and end the run
  multinic.gitops.multinic_publish:
    run: "{{ started.run }}"
  run_once: true
"""

RETURN = r"""
"""
