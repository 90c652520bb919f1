---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        kubeconfig: "{{ multinic_kubeconfig or omit }}"
        context: "{{ multinic_context or omit }}"
        role: multinic
        run: "{{ __multinic_begun.run | default(omit) }}"
        lease_namespace: "{{ multinic_lease_namespace }}"
        plan_dir: "{{ multinic_plan_dir }}"
        fail_on_drift: "{{ multinic_fail_on_drift }}"
        metrics_dir: "{{ multinic_metrics_dir }}"
        pushgateway: "{{ multinic_pushgateway }}"
        events: "{{ multinic_events }}"
      register: multinic_result
  always:
    - name: Hand the result to the workflow
      ansible.builtin.set_stats:
        data:
          multinic_summary: "{{ multinic_result.summary | default({'succeeded': false}) }}"
        aggregate: false
