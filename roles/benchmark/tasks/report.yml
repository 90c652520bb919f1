---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        role: benchmark
        run: "{{ __benchmark_begun.run | default(omit) }}"
        stat: benchmark_summary
      register: benchmark_result
      failed_when: false
  rescue:
    - name: Tell the workflow that there is no report
      ansible.builtin.set_stats:
        data:
          benchmark_summary: {succeeded: false}
        aggregate: false

- name: Fail if any part of the run has
  ansible.builtin.include_tasks: fail.yml
  when: __benchmark_fails
  run_once: "{{ not __benchmark_fails }}" # noqa: run-once[task]
  vars:
    # The role site fails at its own end.
    __benchmark_fails: "{{ not benchmark_result.summary.succeeded | default(false) and __site_run is undefined }}"
