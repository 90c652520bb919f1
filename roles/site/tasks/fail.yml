---
# Ansible charges a task that runs once to the play's first host, which is a node.
- name: Fail on the controller
  ansible.builtin.fail:
    msg: "{{ __site_error }}"
  when: inventory_hostname == 'localhost'
  any_errors_fatal: true

# Ansible can fail only a host of the play.
- name: Fail the run, which the recap charges to the first host unless localhost is in the play and in --limit
  ansible.builtin.fail:
    msg: "{{ __site_error }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
