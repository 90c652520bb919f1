---
- name: Report, and hand on the result even if it is a failure
  block:
    - name: Report
      multinic.gitops.run_report:
        role: numa
        run: "{{ __numa_begun.run | default(omit) }}"
        stat: numa_summary
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: numa_result
      failed_when: false
  always:
    - name: Fail if any part of the run has
      ansible.builtin.include_tasks: "{{ 'unreported.yml' if __numa_crashed else 'fail.yml' }}"
      when: __numa_fails
      run_once: "{{ not __numa_fails }}" # noqa: run-once[task]
      vars:
        __numa_crashed: "{{ numa_result.failed | default(false) }}"
        # The role site fails at its own end.
        __numa_fails: >-
          {{ __numa_crashed
          or not numa_result.summary.succeeded | default(false) and __site_run is undefined }}
