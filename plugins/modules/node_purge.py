#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_purge
short_description: Remove the collection's last traces from a node that holds no network
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - Removes the directory C(.multinic-gitops) in Multus's C(confDir), and those of host-local's directories for our
    networks that hold no lease.
  - On a node that still holds a network, it removes nothing.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.common.cni
options: {}
"""

EXAMPLES = r"""
- name: Remove what is left
  multinic.gitops.node_purge:
"""

RETURN = r"""
held:
  description: The networks that the node still holds.
  returned: success
  type: list
  elements: str
removed:
  description: The files and directories that were removed.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.contract import ARGUMENT_SPEC
from ..module_utils.purge import purge
from ..module_utils.records import NodeError


def main() -> None:
    places = {name: ARGUMENT_SPEC[name] for name in ("conf_dir", "data_dir")}
    module = AnsibleModule(argument_spec=places, supports_check_mode=True)
    try:
        result = purge(module.params["conf_dir"], module.params["data_dir"], module.check_mode)
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
