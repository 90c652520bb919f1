---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        role: numa
        run: "{{ __numa_begun.run | default(omit) }}"
        stat: numa_summary
      register: numa_result
      failed_when: false
  rescue:
    - name: Tell the workflow that there is no report
      ansible.builtin.set_stats:
        data:
          numa_summary: {succeeded: false}
        aggregate: false

- name: Fail if any part of the run has
  ansible.builtin.include_tasks: fail.yml
  when: __numa_fails
  run_once: "{{ not __numa_fails }}" # noqa: run-once[task]
  vars:
    # The role site fails at its own end.
    __numa_fails: "{{ not numa_result.summary.succeeded | default(false) and __site_run is undefined }}"
