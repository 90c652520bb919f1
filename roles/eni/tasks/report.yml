---
- name: Report, and hand on the result even if it is a failure
  block:
    - name: Report
      multinic.gitops.run_report:
        role: eni
        run: "{{ __eni_begun.run | default(omit) }}"
        stat: eni_summary
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: eni_result
      failed_when: false
  always:
    - name: Fail if any part of the run has
      ansible.builtin.include_tasks: "{{ 'unreported.yml' if __eni_crashed else 'fail.yml' }}"
      when: __eni_fails
      run_once: "{{ not __eni_fails }}" # noqa: run-once[task]
      vars:
        __eni_crashed: "{{ eni_result.failed | default(false) }}"
        # The role site fails at its own end.
        __eni_fails: >-
          {{ __eni_crashed
          or not eni_result.summary.succeeded | default(false) and __site_run is undefined }}
