#!/usr/bin/python
# Copyright: The multinic.gitops maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_report
short_description: Print the summary of a run, and fail if any part of it did
version_added: 0.1.0
author:
  - The multinic.gitops maintainers (!UNKNOWN)
description:
  - The last step of every role. It runs on the controller. Give it C(run_once).
  - It also writes the plan files, the metrics and the Events. The first two are written in check mode as well.
  - Put it under C(always), and it also reports a run that an earlier step has ended.
extends_documentation_fragment:
  - multinic.gitops.common
  - multinic.gitops.cluster
options:
  run:
    description: What the run's first step returned as C(run). Leave it out if that step failed.
    type: str
  role:
    description: The role, where O(run) cannot tell.
    type: str
    choices: [multinic, device_plugins, numa, eni, benchmark]
    default: multinic
  lease_namespace:
    description: The namespace of the Lease, where O(run) cannot tell. Events about the whole run go there.
    type: str
    default: kube-system
  plan_dir:
    description: >-
      A directory for the changes, as C(<role>.md) for a pull request and as C(<role>.json). The Markdown fits a GitHub
      comment, and the JSON leaves nothing out. Neither shows a Secret's values. The JSON has C(format), C(role),
      C(mode), C(revision), C(drift), C(counts), C(failures), C(warnings) and C(result). Its C(objects) have C(verb),
      C(kind), C(namespace), C(name), C(before) and C(after), and its C(effects), which are changes outside the cluster,
      have C(subject), C(what) and C(details). C(complete) is false if an error ended the run.
    type: str
  fail_on_drift:
    description: In check mode, fail if anything but a status would change.
    type: bool
    default: false
  metrics_dir:
    description: >-
      A directory for Prometheus text, such as that of the node exporter's textfile collector. The file is
      C(multinic_gitops_<role>_<mode>.prom).
    type: str
  pushgateway:
    description: >-
      A Pushgateway's URL. It may hold a user and password, and end in a group such as C(/metrics/job/net/cluster/east).
      Scrape it with C(honor_labels) on. A push that fails is a warning.
    type: str
  stat:
    description: >-
      Hands RV(summary) to the workflow under this name, as M(ansible.builtin.set_stats) would. Ansible takes it only
      from a task that has not failed, so turn C(failed_when) off, and fail the run in a later task.
    type: str
    version_added: 0.2.0
  verification:
    description: The run is a verification. Its metrics get the mode C(verify), and its Events a reason of their own.
    type: bool
    default: false
  events:
    description: >-
      Create a Kubernetes Event for each failure, except in check mode. It is on the object or Node that failed, or else
      on the role's Lease. A failure that more than five share is one Event, and a run makes 20 at most.
    type: bool
    default: false
"""

EXAMPLES = r"""
# The steps belong together. See multinic.gitops.run_begin for a whole run.
- name: Report
  multinic.gitops.run_report:
    run: "{{ started.run }}"
    plan_dir: plans
  run_once: true
"""

RETURN = r"""
networks:
  description:
    - For the multinic role, each network's C(name), C(state), C(nodes), C(ready_nodes), C(pod_annotation),
      C(pods_per_node) and C(rails).
    - A rail has C(index), C(rail), C(nad), C(ranges), C(block_length), C(blocks_used), C(blocks_reserved) and
      C(blocks_free).
  returned: after the main job
  type: list
  elements: dict
faults:
  description: The first 100 faults, as M(multinic.gitops.multinic_verify) returns them.
  returned: after a verification
  type: list
  elements: dict
changes:
  description: How many of what were changed.
  returned: always
  type: dict
  sample: {CIDR created: 1}
failures:
  description: The first 100 failures, each with its fix.
  returned: always
  type: list
  elements: str
summary:
  description: >-
    The result for M(ansible.builtin.set_stats). It stays under 20 kB however large the cluster is. It has C(succeeded),
    C(complete), C(mode), C(revision), C(duration_seconds), C(drift) and C(changes). C(failures), C(warnings) and
    C(failing_nodes) hold the first ten, and C(failure_count), C(warning_count) and C(failing_node_count) count all.
    C(result) is the role's own, up to 8 kB, and C(left_out) names the parts that did not fit.
  returned: always
  type: dict
notices:
  description: The first 100 warnings.
  returned: always
  type: list
  elements: str
"""
