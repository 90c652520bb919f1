---
- name: Report, and hand on the result even if it is a failure
  block:
    - name: Report
      multinic.gitops.run_report:
        role: benchmark
        run: "{{ __benchmark_begun.run | default(omit) }}"
        stat: benchmark_summary
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: benchmark_result
      failed_when: false
  always:
    - name: Fail if any part of the run has
      ansible.builtin.include_tasks: "{{ 'unreported.yml' if __benchmark_crashed else 'fail.yml' }}"
      when: __benchmark_fails
      run_once: "{{ not __benchmark_fails }}" # noqa: run-once[task]
      vars:
        __benchmark_crashed: "{{ benchmark_result.failed | default(false) }}"
        # The role site fails at its own end.
        __benchmark_fails: >-
          {{ __benchmark_crashed
          or not benchmark_result.summary.succeeded | default(false) and __site_run is undefined }}
