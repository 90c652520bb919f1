from __future__ import annotations

from ..modules import nic_facts
from ..plugin_utils.engine.ansible.node_actions import NodeModule


class ActionModule(NodeModule):
    DOCUMENTATION = nic_facts.DOCUMENTATION
