from __future__ import annotations

from ..modules import node_purge
from ..plugin_utils.engine.ansible.node_actions import NodeModule


class ActionModule(NodeModule):
    DOCUMENTATION = node_purge.DOCUMENTATION
