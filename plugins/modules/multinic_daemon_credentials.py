#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: multinic_daemon_credentials
short_description: Give upstream's daemon a service account of its own
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - OLM deletes the operator's account with the operator, and the daemon uses the same one. Run this first.
  - It makes the account C(multi-nicd) with the rights that the daemon needs, and switches the DaemonSet to it.
    The daemon's pods restart, one node at a time. Running workloads are not affected.
  - It runs on the controller, and is allowed while the operator is alive.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.cluster
options: {}
"""

EXAMPLES = r"""
- name: Give the daemon its own credentials
  multinic.gitops.multinic_daemon_credentials:
  run_once: true
"""

RETURN = r"""
"""
