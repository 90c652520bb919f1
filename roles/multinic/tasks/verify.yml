---
- name: Find the networks and their nodes, changing nothing
  ansible.builtin.import_tasks: plan.yml
  check_mode: true
  diff: false
  changed_when: false

- name: Probe every node
  ansible.builtin.import_tasks: probe.yml

- name: Report
  multinic.gitops.run_report:
    run: "{{ __multinic_begun.run }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  register: multinic_result
