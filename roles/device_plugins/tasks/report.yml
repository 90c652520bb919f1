---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        role: device_plugins
        run: "{{ __device_plugins_begun.run | default(omit) }}"
        stat: device_plugins_summary
      register: device_plugins_result
      failed_when: false
  rescue:
    - name: Tell the workflow that there is no report
      ansible.builtin.set_stats:
        data:
          device_plugins_summary: {succeeded: false}
        aggregate: false

- name: Fail if any part of the run has
  ansible.builtin.include_tasks: fail.yml
  when: __device_plugins_fails
  run_once: "{{ not __device_plugins_fails }}" # noqa: run-once[task]
  vars:
    # The role site fails at its own end.
    __device_plugins_fails: "{{ not device_plugins_result.summary.succeeded | default(false) and __site_run is undefined }}"
