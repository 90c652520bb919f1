---
- name: Find the roles that have intent
  multinic.gitops.site_roles:
    manifests: "{{ site_manifests }}"
    roles: "{{ site_roles }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  register: __site_found
  failed_when: false

- name: Forget the failures of an earlier run in this playbook
  ansible.builtin.set_fact:
    __site_failed: []
  run_once: true # noqa: run-once[task]

- name: Run each of them
  ansible.builtin.include_tasks: role.yml
  loop: "{{ __site_found.roles | default([]) }}"
  loop_control:
    loop_var: __site_role

- name: Fail if any of them did
  ansible.builtin.include_tasks: fail.yml
  when: __site_fails
  run_once: "{{ not __site_fails }}" # noqa: run-once[task]
  vars:
    __site_fails: "{{ __site_failed | length > 0 or __site_found.roles is undefined }}"
    __site_error: >-
      {{ __site_found.msg if __site_found.roles is undefined
      else 'These roles failed: ' ~ __site_failed | join(', ') ~ '. Their reports are above.' }}
