---
- name: Tell the workflow that the report's own task has failed
  ansible.builtin.set_stats:
    data:
      eni_summary: {succeeded: false}
    aggregate: false
  run_once: true # noqa: run-once[task]
