---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        kubeconfig: "{{ eni_kubeconfig or omit }}"
        context: "{{ eni_context or omit }}"
        role: eni
        run: "{{ __eni_begun.run | default(omit) }}"
        lease_namespace: "{{ eni_lease_namespace }}"
        plan_dir: "{{ eni_plan_dir }}"
        fail_on_drift: "{{ eni_fail_on_drift }}"
        metrics_dir: "{{ eni_metrics_dir }}"
        pushgateway: "{{ eni_pushgateway }}"
        events: "{{ eni_events }}"
      register: eni_result
  always:
    - name: Hand the result to the workflow
      ansible.builtin.set_stats:
        data:
          eni_summary: "{{ eni_result.summary | default({'succeeded': false}) }}"
        aggregate: false
