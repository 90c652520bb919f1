---
- name: Report, and hand on the result even if it is a failure
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  block:
    - name: Report
      multinic.gitops.run_report:
        kubeconfig: "{{ numa_kubeconfig or omit }}"
        context: "{{ numa_context or omit }}"
        role: numa
        run: "{{ __numa_begun.run | default(omit) }}"
        lease_namespace: "{{ numa_lease_namespace }}"
        plan_dir: "{{ numa_plan_dir }}"
        fail_on_drift: "{{ numa_fail_on_drift }}"
        metrics_dir: "{{ numa_metrics_dir }}"
        pushgateway: "{{ numa_pushgateway }}"
        events: "{{ numa_events }}"
      register: numa_result
  always:
    - name: Hand the result to the workflow
      ansible.builtin.set_stats:
        data:
          numa_summary: "{{ numa_result.summary | default({'succeeded': false}) }}"
        aggregate: false
