from __future__ import annotations

from pathlib import Path
from typing import Any

from ..modules import schedule_update
from ..plugin_utils.engine.ansible.actions import ClusterStep
from ..plugin_utils.engine.run.schedule import Schedule, settings_to_keep, update_schedule


class ActionModule(ClusterStep):
    DOCUMENTATION = schedule_update.DOCUMENTATION
    # It is no part of the run that follows.
    is_journaled = False

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        kept = settings_to_keep(Path(options["settings_file"])) if options["settings_file"] else ""
        schedules = [Schedule(options["namespace"], options["cron_job"])]
        if options["verify_cron_job"]:
            schedules.append(Schedule(options["namespace"], options["verify_cron_job"], keeps_failures=True))
        client, check_mode = self.client(options), bool(self._task.check_mode)
        changes = [
            change
            for schedule in schedules
            for change in update_schedule(client, schedule, options["job"], options["settings"], check_mode)
        ]
        return {"changed": bool(changes), "changes": changes, "settings": kept}
