---
# Prometheus rules. For the Prometheus operator, this is the spec of a PrometheusRule.
groups:
  - name: multinic-gitops
    rules:
      - alert: MultinicGitopsNoRecentSuccess
        # A role that has never succeeded has no time of its last success.
        expr: >-
          time() - multinic_gitops_last_success_timestamp_seconds{mode="apply"} > 2 * 3600
          or multinic_gitops_last_run_timestamp_seconds{mode="apply"}
          unless multinic_gitops_last_success_timestamp_seconds{mode="apply"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The role {{ $labels.role }} has had no successful run lately.
          description: >-
            New nodes and edits are not served meanwhile. See the last job's log, or the RunFailed Events. If that job
            succeeded, check the schedule, and the log for metrics that were not pushed.

      - alert: MultinicGitopsSilent
        expr: absent(multinic_gitops_last_run_timestamp_seconds{mode="apply"})
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: No run has reported for two hours.
          description: >-
            Check the schedule, and that it sets multinic_pushgateway or multinic_metrics_dir, or another role's, to a
            place that Prometheus scrapes. The last job's log says if the metrics did not get there.

      - alert: MultinicGitopsRailNearlyFull
        expr: >-
          sum without (state) (multinic_gitops_rail_blocks{mode="apply", state!="free"})
          / sum without (state) (multinic_gitops_rail_blocks{mode="apply"}) >= 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Rail {{ $labels.rail }} of {{ $labels.network }} has allocated {{ $value | humanizePercentage }} of its blocks.
          description: >-
            A node that finds none stays off the network. Name deleted nodes in multinic_release_nodes, or grow the
            network as the last job's log says.

      - alert: MultinicGitopsBlockNearlyFull
        expr: multinic_gitops_rail_fullest_block_ratio{mode="apply"} >= 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node has nearly used up its addresses on rail {{ $labels.rail }} of {{ $labels.network }}.
          description: >-
            Pods that find none do not start there. A run's warnings name leases that have no pod. If there are none,
            ask multinic.gitops.explain about the network, and move pods off the fullest node that it names.

      - alert: MultinicGitopsNodesFailing
        expr: multinic_gitops_nodes_failing{mode="apply"} > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Nodes that fail the role {{ $labels.role }}, or are unreachable: {{ $value }}."
          description: The last job's log names them.

      - alert: MultinicGitopsVerificationFailing
        expr: multinic_gitops_last_run_success{mode="verify"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The last verification of the networks has failed.
          description: >-
            The VerificationFailed Events say why, and each network's status.verification names the nodes and rails at
            fault. After a repair, only a run of multinic.gitops.verify ends this alert.
