---
- name: Mark the result as failed
  ansible.builtin.set_fact:
    eni_result: "{{ eni_result | combine({'failed': true}) }}"
  run_once: true # noqa: run-once[task]

# Ansible charges a task that runs once to the play's first host, which is a node.
- name: Fail on the controller
  ansible.builtin.fail:
    msg: "{{ eni_result.msg }}"
  when: inventory_hostname == 'localhost'
  any_errors_fatal: true

- name: Fail on the nodes that have failed, where localhost is not in the play
  ansible.builtin.fail:
    msg: "{{ eni_result.msg }}"
  when: inventory_hostname in eni_result.summary.failing_nodes | default([])
  any_errors_fatal: true

# Ansible can fail only a host of the play.
- name: Fail the run, which the recap charges to the first host unless localhost is in the play and in --limit
  ansible.builtin.fail:
    msg: "{{ eni_result.msg }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
