---
- name: Configure the node's files and routes
  multinic.gitops.multinic_configure:
    run: "{{ __multinic_begun.run }}"
  when: inventory_hostname in __multinic_planned.batches[__multinic_batch]
  timeout: "{{ multinic_node_timeout }}"
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors

- name: Probe the batch
  ansible.builtin.include_tasks: probe.yml
  when: __multinic_probes
  run_once: "{{ not __multinic_probes }}" # noqa: run-once[task]
  vars:
    __multinic_probes: "{{ __multinic_planned.verify_batches and not ansible_check_mode }}"

- name: Publish the NADs and the status, and prune
  multinic.gitops.multinic_publish:
    run: "{{ __multinic_begun.run }}"
  when: __multinic_batch + 1 == __multinic_planned.batches | length
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
