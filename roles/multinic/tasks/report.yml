---
- name: Report, and hand on the result even if it is a failure
  block:
    - name: Report
      multinic.gitops.run_report:
        role: multinic
        run: "{{ __multinic_begun.run | default(omit) }}"
        stat: multinic_summary
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      register: multinic_result
      failed_when: false
  always:
    - name: Fail if any part of the run has
      ansible.builtin.include_tasks: "{{ 'unreported.yml' if __multinic_crashed else 'fail.yml' }}"
      when: __multinic_fails
      run_once: "{{ not __multinic_fails }}" # noqa: run-once[task]
      vars:
        __multinic_crashed: "{{ multinic_result.failed | default(false) }}"
        # The role site fails at its own end.
        __multinic_fails: >-
          {{ __multinic_crashed
          or not multinic_result.summary.succeeded | default(false) and __site_run is undefined }}
