---
- name: Configure the node's files and routes
  multinic.gitops.multinic_configure:
    run: "{{ __multinic_begun.run }}"
    conf_dir: "{{ multinic_cni_conf_dir }}"
    data_dir: "{{ multinic_cni_data_dir }}"
    rt_tables: "{{ multinic_rt_tables }}"
    unit_dir: "{{ multinic_unit_dir or omit }}"
  when: inventory_hostname in __multinic_planned.batches[__multinic_batch]
  timeout: "{{ multinic_node_timeout }}"
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors

- name: Probe the batch
  ansible.builtin.include_tasks: probe.yml
  when: multinic_verify_batches | bool and not ansible_check_mode
