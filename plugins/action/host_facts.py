from __future__ import annotations

from ..modules import host_facts
from ..plugin_utils.engine.ansible.node_actions import NodeModule


class ActionModule(NodeModule):
    DOCUMENTATION = host_facts.DOCUMENTATION
