# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# Ansible wants the imports below the documentation.
# ruff: noqa: E402

from __future__ import annotations

DOCUMENTATION = r"""
name: accepted_settings
short_description: The last inventory with which a sync's Job has succeeded
version_added: 0.2.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - The CronJobs in C(deploy/) list this before the usual plugins. It leaves the inventory to those, unless a sync's Job
    has left a copy that differs. Then it warns, and reads the copy as a YAML inventory.
  - It leaves out the copy's overrides. Those are every C(allow_) and C(release_) variable,
    C(multinic_decommission_nodes), C(multinic_replace_nodes), C(multinic_repair_allocations), an
    C(eni_leak_min_age) below 600, and a C(max_prune_percent) or C(eni_max_leak_percent) above 50.
  - If the inventory itself can be parsed, some of its variables of C(all) count at once, where they are valid. Those
    are a lower value of those percentages, of C(multinic_max_unreachable_percent) or of C(benchmark_max_jobs), a higher
    C(eni_leak_min_age), C(multinic_reserved_ranges), C(benchmark_allowed_namespaces),
    C(numa_trusted_digests) and C(eni_hand_back).
options:
  settings:
    description: The inventory's file.
    type: path
    env:
      - name: SETTINGS_FILE
  accepted:
    description: The file with the copy. It is empty until a Job has left one.
    type: path
    env:
      - name: ACCEPTED_SETTINGS_FILE
"""

EXAMPLES = r"""
# The environment of a scheduled run
ANSIBLE_INVENTORY_ENABLED: multinic.gitops.accepted_settings,auto,yaml
SETTINGS_FILE: /settings/hosts.yml
ACCEPTED_SETTINGS_FILE: /accepted/hosts.yml
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import inventory_loader

from ..plugin_utils.site.held_settings import with_guards, without_overrides


class InventoryModule(BaseInventoryPlugin):  # type: ignore[misc]
    NAME = "multinic.gitops.accepted_settings"

    def verify_file(self, path: str) -> bool:
        self.set_options()
        if path != self.get_option("settings") or not self.get_option("accepted"):
            return False
        accepted = Path(self.get_option("accepted")).read_bytes()
        return bool(accepted) and not (Path(path).is_file() and Path(path).read_bytes() == accepted)

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        inventory_loader.get("ansible.builtin.yaml").parse(inventory, loader, self.get_option("accepted"), cache)
        for owner in (*inventory.groups.values(), *inventory.hosts.values()):
            owner.vars = without_overrides(owner.vars)
        if (edited := self._variables_of_all(path)) is not None:
            inventory.groups["all"].vars = with_guards(inventory.groups["all"].vars, edited)
        # For the playbook delete_failed_job.
        inventory.set_variable("all", "__schedule_has_earlier_settings", True)
        self.display.warning(
            f"No sync's Job has succeeded with {path} as it is now, so this run has the last settings with which one "
            "did, without their overrides. Read that Job's log, or sync again."
        )

    def _variables_of_all(self, path: str) -> Mapping[str, Any] | None:
        with suppress(AnsibleError, LookupError, TypeError):
            variables = self.loader.load_from_file(path, cache="none")["all"]["vars"]
            return variables if isinstance(variables, Mapping) else None
        return None
