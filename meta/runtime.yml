---
requires_ansible: ">=2.19.0"
action_groups:
  cluster:
    - run_begin
    - multinic_plan
    - multinic_publish
    - multinic_daemon_credentials
