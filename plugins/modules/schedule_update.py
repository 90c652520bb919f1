#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: schedule_update
short_description: Give a CronJob the image and the settings that a Job has tried
version_added: 0.2.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - The Jobs in C(deploy/) start with this. Argo CD leaves the CronJob's image and pull secrets to it, so that an image
    which cannot start never reaches the schedule.
  - If one of the CronJob's Jobs is running or stuck, or if the last has failed, it deletes them all, and takes
    C(lastSuccessfulTime) out of the CronJob's status. They belong to an earlier commit.
  - After a run that has succeeded, they call it again with O(settings), for the inventory plugin
    P(multinic.gitops.accepted_settings#inventory). It then deletes Jobs only if it replaces other settings.
  - It runs on the controller, and does nothing where the CronJob does not exist.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.cluster
options:
  namespace:
    description: The namespace of the Job and the CronJobs.
    type: str
    required: true
  job:
    description: The name of the Job.
    type: str
    required: true
  cron_job:
    description: The name of the CronJob.
    type: str
    required: true
  verify_cron_job:
    description: The name of a CronJob that verifies. It is treated alike, but keeps the Jobs that have ended.
    type: str
  settings:
    description:
      - The text of the Job's inventory, to keep in the annotation C(multinic.fms.io/accepted-settings) of the CronJobs'
        pods.
      - The annotation is removed instead if the text has over 200,000 bytes, if the Job's volume C(settings) is no
        ConfigMap, or if the Job has neither Argo CD's tracking annotation nor Helm's hook annotation.
    type: str
  settings_file:
    description: The Job's inventory, to return as RV(settings).
    type: str
"""

EXAMPLES = r"""
- name: Give the schedule this Job's image
  multinic.gitops.schedule_update:
    namespace: multinic-gitops
    job: multinic-gitops-multinic-hook
    cron_job: multinic-gitops-multinic
  run_once: true
"""

RETURN = r"""
changes:
  description: What was changed, in words.
  returned: success
  type: list
  elements: str
settings:
  description: The text of O(settings_file), which is not decrypted. It is empty if that has a key or a password.
  returned: success
  type: str
"""
