---
# meta/argument_specs.yml describes each.

# Every role has these.
benchmark_manifests: []
benchmark_source: default
benchmark_revision: ""
benchmark_kubeconfig: ""
benchmark_context: ""
benchmark_lease_namespace: kube-system
benchmark_lease_wait: 120
benchmark_max_prune_percent: 50
benchmark_allow_empty_manifests: false
benchmark_plan_dir: ""
benchmark_fail_on_drift: false
benchmark_metrics_dir: ""
benchmark_pushgateway: ""
benchmark_events: true

# This role's own.
benchmark_linger: 240
benchmark_max_jobs: 500
benchmark_job_timeout: 86400
benchmark_allowed_namespaces: []
benchmark_search_space: ""
benchmark_output_dir: ""
benchmark_cluster_id: default
benchmark_log_dir: ""
benchmark_log_s3: {}
