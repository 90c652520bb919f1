from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.records import read_text, write_atomically
from ..modules import multinic_propose
from ..plugin_utils.engine.ansible.actions import Step
from ..plugin_utils.engine.ansible.values import to_plain
from ..plugin_utils.engine.findings import Refusal, RunError, join_names
from ..plugin_utils.engine.report.summary import as_yaml, printable
from ..plugin_utils.multinic.tools.proposal import propose


class ActionModule(Step):
    DOCUMENTATION = multinic_propose.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        hosts = [str(host) for host in task_vars["ansible_play_hosts_all"]]
        # The controller is in the play only to be the host that fails, unless it is a node too.
        if "localhost" in hosts and "multinic_node" not in task_vars["hostvars"]["localhost"]["ansible_facts"]:
            hosts.remove("localhost")
        facts = {host: task_vars["hostvars"][host]["ansible_facts"].get("multinic_node") for host in hosts}
        fleet = {host: found["interfaces"] for host, found in facts.items() if found}
        if not fleet:
            raise RunError("No host gave its facts. Check the inventory's group multinic_nodes, and that they answer.")
        hardware = {host: task_vars["hostvars"][host]["ansible_facts"].get("multinic_host", {}) for host in fleet}
        neighbors = {host: facts[host].get("neighbors", {}) for host in fleet}
        try:
            manifests, notes = propose(options["name"], to_plain(fleet), to_plain(hardware), to_plain(neighbors))
        except Refusal as refusal:
            raise RunError(str(refusal)) from None
        if len(fleet) < len(hosts):
            notes.append(f"These hosts gave no facts, and are not counted: {join_names(facts.keys() - fleet.keys())}.")
        text = "---\n" + "".join(f"# {printable(note)}\n" for note in notes)
        text += "---\n".join(as_yaml(manifest, sort_keys=False) for manifest in manifests)
        self._display.display(text)
        return {
            "changed": bool(options["dest"]) and self._save(Path(options["dest"]), text),
            "manifest": manifests[0],
            "manifests": manifests,
            "notes": notes,
        }

    def _save(self, path: Path, text: str) -> bool:
        try:
            existing = read_text(path)
            if existing not in (None, "", text):
                raise RunError(f"{path} exists and differs from the proposal. Choose another file, or delete it.")
            if existing != text and not self._task.check_mode:
                write_atomically(path, text)
        except OSError as error:
            raise RunError(f"Cannot write {path}: {error.strerror}.") from None
        return existing != text
