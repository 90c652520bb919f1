---
- name: Discover
  ansible.builtin.import_tasks: discover.yml

- name: Plan, and record the ledgers
  multinic.gitops.multinic_plan:
    run: "{{ __multinic_begun.run }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  register: __multinic_planned
