---
# What moves or takes away blocks at a person's word must reach its nodes in the same run.
- name: Choose the nodes that need a visit
  multinic.gitops.multinic_choose:
    run: "{{ __multinic_begun.run }}"
  when:
    - multinic_quick | bool and __multinic_visit_all is undefined
    - not (multinic_decommission_nodes or multinic_replace_nodes or multinic_allow_renumber)
  run_once: true # noqa: run-once[task]
  delegate_to: localhost

# A node's failure is recorded for the report, so that it cannot end the run for the others.
- name: Discover the NICs
  multinic.gitops.multinic_discover:
    run: "{{ __multinic_begun.run }}"
    shared_run: "{{ __site_run | default(omit) }}"
  when: multinic_group in group_names and multinic_transport == 'ansible'
  timeout: "{{ multinic_node_timeout }}"
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
