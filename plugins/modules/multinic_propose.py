#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_propose
short_description: Propose a MultiNicNetwork that fits the hosts of a play
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Works from the facts of M(multinic.gitops.nic_facts), needs no cluster, and prints a manifest.
  - It runs on the controller. Give it C(run_once).
extends_documentation_fragment:
  - multinic.gitops.common
options:
  name:
    description: The network's name.
    type: str
    default: train
  dest:
    description: A file on the controller to write the manifest to. It must not hold anything else yet.
    type: path
"""

EXAMPLES = r"""
- name: Gather the facts
  multinic.gitops.nic_facts:

- name: Propose a network
  multinic.gitops.multinic_propose:
    name: train
  run_once: true
"""

RETURN = r"""
manifest:
  description: The MultiNicNetwork.
  returned: success
  type: dict
notes:
  description: What to check before using it.
  returned: success
  type: list
  elements: str
"""
