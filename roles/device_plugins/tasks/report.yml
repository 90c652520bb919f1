---
- name: Report, and hand on the result even if it is a failure
  block:
    - name: Report
      multinic.gitops.run_report:
        role: device_plugins
        run: "{{ __device_plugins_begun.run | default(omit) }}"
        stat: device_plugins_summary
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: device_plugins_result
      failed_when: false
  always:
    - name: Fail if any part of the run has
      ansible.builtin.include_tasks: "{{ 'unreported.yml' if __device_plugins_crashed else 'fail.yml' }}"
      when: __device_plugins_fails
      run_once: "{{ not __device_plugins_fails }}" # noqa: run-once[task]
      vars:
        __device_plugins_crashed: "{{ device_plugins_result.failed | default(false) }}"
        # The role site fails at its own end.
        __device_plugins_fails: >-
          {{ __device_plugins_crashed
          or not device_plugins_result.summary.succeeded | default(false) and __site_run is undefined }}
