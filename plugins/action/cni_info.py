from __future__ import annotations

from ..modules import cni_info
from ..plugin_utils.engine.ansible.node_actions import NodeModule


class ActionModule(NodeModule):
    DOCUMENTATION = cni_info.DOCUMENTATION
