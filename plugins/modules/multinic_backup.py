#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_backup
short_description: Save the ledgers, facts and networks as files, or restore them
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - It goes between M(multinic.gitops.run_begin) and M(multinic.gitops.run_report).
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.step
  - multinic.gitops.cluster
options:
  operation:
    description: V(save) makes the directory a copy of the cluster. V(restore) creates what the cluster lacks.
    type: str
    required: true
    choices: [save, restore]
  state_dir:
    description: The directory.
    type: str
    required: true
  manifests:
    description: The paths of the manifests. O(state_dir) is refused if it is inside one.
    type: list
    elements: raw
    default: []
  other_cluster:
    description: Restore although the copy was made of another cluster.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Wait for our turn
  multinic.gitops.run_begin:
  register: saving

- name: Save
  multinic.gitops.multinic_backup:
    run: "{{ saving.run }}"
    operation: save
    state_dir: state
"""

RETURN = r"""#"""
